/* What a batch system or an MPI launcher says about this process, through the environment. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define JOB_ID_SIZE 256

struct launch {
	char job[JOB_ID_SIZE]; /* empty if unknown */
	char run[JOB_ID_SIZE]; /* tells one launch of a job from the next: the step, or MPI's id */
	const char
		*run_variable; /* that holds it; NULL if none does, or it stands for the job too */
	int64_t rank; /* -1 if unknown */
	uint64_t ranks, local_ranks; /* 0 if unknown */
	bool is_task; /* one of a launcher's, and not a batch script or a shell */
};

void launch_read(struct launch *launch);
