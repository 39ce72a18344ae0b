/*
 * The thread that opens each mapped file while it still exists, reads its build id, and copies it
 * to perf's cache. Only this thread ever waits for those files.
 */
#pragma once

#include "format/header.h"
#include "record/binaries.h"

struct collector_setup {
	const char *cache; /* NULL for none */
	bool only_sampled;
	bool wants_kernel;
};

struct collector;

int collector_start(struct collector **collector, const struct collector_setup *setup);
struct binaries *collector_binaries(struct collector *collector);
/*
 * Once the writers have stopped. Adds the BUILD_ID feature to `features`, if given, and frees the
 * collector. One that is stuck on a file is left behind. Takes NULL.
 */
void collector_finish(struct collector *collector, struct features *features);
