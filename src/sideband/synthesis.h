/*
 * Records for what existed before recording began. They have time 0, so readers apply them before
 * any sample, and a zero trailer as long as the first event's.
 */
#pragma once

#include <sys/types.h>

#include "format/layout.h"

struct synthesis {
	struct buffer records;
	size_t trailer_size;
	bool data_maps; /* not only the executable ones */
};

/* The kernel's text and its modules. False if kptr_restrict or privilege hides their addresses. */
bool synthesize_kernel(struct synthesis *synthesis);
/* A process with its threads and maps. One that has gone, or is not ours to see, gives what it can.
 */
void synthesize_process(struct synthesis *synthesis, pid_t pid);
/* Names a task that is about to exec. */
void synthesize_comm(struct synthesis *synthesis, pid_t pid, pid_t tid, const char *name);
/* False if it has none to show, as a leader that ended before its threads. */
bool synthesize_maps_of_thread(struct synthesis *synthesis, pid_t pid, pid_t tid);
/* Takes the text of /proc/PID/maps apart. */
void synthesize_maps(struct synthesis *synthesis, pid_t pid, char *maps);
