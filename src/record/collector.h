/*
 * The thread that opens each mapped file while it still exists, reads its build id, and copies it
 * to perf's cache and the bundle. Only this thread ever waits for those files.
 */
#pragma once

#include "format/header.h"
#include "record/binaries.h"
#include "record/options.h"
#include "sideband/synthesis.h"

struct collector_setup {
	const struct record_options *options;
	struct synthesis_style style;
	int recording; /* the directory, for a bundle */
	const char *recording_path; /* absolute, as it will be */
};

struct collector;

int collector_start(struct collector **collector, const struct collector_setup *setup);

/* The rest take NULL. */
struct binaries *collector_binaries(struct collector *collector);
/*
 * Once nothing notes maps any more. Adds the BUILD_ID feature to `features`, and the records that a
 * bundle needs to `records`. It does not wait for a thread that is stuck on a file.
 */
void collector_finish(struct collector *collector, struct features *features,
		      struct buffer *records);
/* After that: fetches debug files if asked to, and says what failed. False if the bundle is not
 * whole. */
bool collector_conclude(struct collector *collector, const char *debuginfod_urls);
void collector_free(struct collector *collector);
