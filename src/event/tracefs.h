/* The kernel's tracepoints. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct tracefs {
	int dir; /* -1 until it is first needed */
};

/* Finds tracefs. If it is not mounted, root gets a mount that no path leads to. */
int tracefs_open(struct tracefs *tracefs, struct error *error);
void tracefs_close(struct tracefs *tracefs);

/* Adds SYSTEM/NAME for each tracepoint that matches the two shell patterns. */
int tracefs_match(const struct tracefs *tracefs, const char *systems, const char *names,
		  struct strings *found);
int tracefs_read_id(const struct tracefs *tracefs, const char *tracepoint, uint64_t *id);
