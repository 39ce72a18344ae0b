/*
 * perf's cache of binaries by build id: CACHE/PATH/ID/FILE, and a link to that folder at
 * CACHE/.build-id/XX/REST. An entry appears whole, is private, and is never overwritten.
 */
#pragma once

#include "symbol/build_id.h"

struct cache_entry {
	const char *path; /* as the recording names it */
	const char *file; /* "elf", "vdso" or "kallsyms" */
	struct build_id id;
};

/* These return 0, also if the entry was there already, or -errno. */
int cache_add_file(const char *cache, const struct cache_entry *entry, int fd);
int cache_add_bytes(const char *cache, const struct cache_entry *entry, const void *bytes,
		    size_t size);
bool cache_has(const char *cache, const struct build_id *id);
