/* Sets of CPUs, as hwloc bitmaps indexed by the kernel's CPU numbers. */
#pragma once

#include <hwloc/bitmap.h>
#include <stdbool.h>

#include "base/error.h"

#define cpus_for_each(cpu, set) \
	for (int(cpu) = hwloc_bitmap_first(set); (cpu) >= 0; (cpu) = hwloc_bitmap_next(set, cpu))

/* An empty set. Sets are a few words each, so running out is fatal. */
hwloc_bitmap_t cpus_new(void);
hwloc_bitmap_t cpus_copy(hwloc_const_bitmap_t set);

/* Parses a list such as 0-3,8 strictly. Every CPU must be in `known`. */
int cpus_parse(const char *list, hwloc_const_bitmap_t known, hwloc_bitmap_t set,
	       struct error *error);
/* Reads a list that the kernel wrote. */
int cpus_read(int dir, const char *path, hwloc_bitmap_t set);

struct cpus_text {
	char text[256];
};

/* For messages: a very long list ends in "...". */
struct cpus_text cpus_format(hwloc_const_bitmap_t set);
/* The whole list, to be freed; NULL without memory. */
char *cpus_format_whole(hwloc_const_bitmap_t set);
