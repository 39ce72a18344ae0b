/* The cgroups that perf events know. */
#pragma once

#include <stdint.h>

/*
 * The version 1 hierarchy that has the controller, or else the unified one; -1 if neither
 * is mounted.
 */
int cgroup_open_root(void);
/* As samples give it; 0 if there is no such cgroup. An empty `path` means `dir` itself. */
uint64_t cgroup_id(int dir, const char *path);
