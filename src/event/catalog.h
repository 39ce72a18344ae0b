/* Everything that this machine lets an event name refer to. */
#pragma once

#include "event/pmu.h"
#include "event/tracefs.h"

struct catalog {
	struct pmu_list pmus;
	struct tracefs tracefs;
};

int catalog_open(struct catalog *catalog, struct error *error);
void catalog_close(struct catalog *catalog);

enum event_kind {
	KIND_HARDWARE = 1 << 0,
	KIND_SOFTWARE = 1 << 1,
	KIND_CACHE = 1 << 2,
	KIND_PMU = 1 << 3,
	KIND_VENDOR = 1 << 4,
	KIND_TRACEPOINT = 1 << 5,
	KIND_ALL = (1 << 6) - 1,
};

struct catalog_entry {
	const char *name; /* as -e takes it */
	enum event_kind kind;
	const struct perf_event_attr *attr; /* of a generic event; the machine may lack it */
};

typedef void catalog_visitor(void *context, const struct catalog_entry *entry);
/* Tracepoints that cannot be read are left out. */
void catalog_visit(struct catalog *catalog, unsigned kinds, catalog_visitor *visit, void *context);
/* Hints at the known name that is nearest to a misspelt one. */
void catalog_suggest(struct catalog *catalog, const char *name, struct error *error);
