/* What this process is allowed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool has_capability(int capability);
/* kernel.perf_event_paranoid; 2, the kernel's default, if it cannot be read. */
int perf_event_paranoia(void);
/* Raises a soft limit to the hard one, and returns it. */
uint64_t raise_limit(int resource);
