/* Which writer serves which CPUs, and where it runs. Making a plan has no side effects. */
#pragma once

#include "base/vec.h"
#include "plan/topology.h"

struct plan_request {
	const char *threads; /* the value of --threads; NULL for a single writer */
	const char *cpu_list; /* -C, or NULL */
	bool tasks_share_affinity; /* the tasks to record start with ours, as a launched job does */
	uint64_t bytes_per_second; /* expected from a busy CPU */
};

struct writer_plan {
	hwloc_bitmap_t cpus; /* sampled, with full rings */
	hwloc_bitmap_t spare_cpus; /* offline, or where the tasks are not expected: small rings */
	hwloc_bitmap_t tracked_cpus; /* all that it serves; on the rest there is side band only */
	hwloc_bitmap_t affinity;
	int node; /* of its buffers; -1 for any */
};

struct plan {
	VEC(struct writer_plan) writers;
	const char *layout; /* single, cpu, core, l3, package, numa or custom */
	char reason[256]; /* for a layout that we chose; otherwise empty */
	hwloc_bitmap_t left_out; /* wanted, but in no mask of a custom layout */
	hwloc_bitmap_t unreachable; /* affinities of a custom layout that we may not run on */
};

int plan_make(struct plan *plan, const struct topology *topology,
	      const struct plan_request *request, struct error *error);
/* Every CPU on which samples are taken. The caller frees it. */
hwloc_bitmap_t plan_sampled_cpus(const struct plan *plan);
void plan_free(struct plan *plan);
