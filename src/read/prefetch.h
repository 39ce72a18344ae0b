/* Threads that unpack a recording's compressed files ahead of its reader, a chunk for each file. */
#pragma once

#include "read/recording.h"

struct prefetch;

size_t prefetch_threads_wanted(void);
/*
 * Before the first record is read. NULL if there is nothing to gain, or no way: reading
 * still works.
 */
struct prefetch *prefetch_start(struct recording *recording, size_t most_threads);
/* The recording can only be closed afterwards. Takes NULL. */
void prefetch_stop(struct prefetch *prefetch);
