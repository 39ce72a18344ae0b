/* Tasks, as /proc shows them. Any of them may end at any moment. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vec.h"

#define PID_LIMIT ((size_t)1 << 22) /* the kernel's */

struct pids {
	pid_t *items;
	size_t count;
	size_t capacity;
};

struct task_status {
	char name[64]; /* exact bytes */
	pid_t parent;
	long threads;
	uint64_t start_ticks; /* since boot, in units of _SC_CLK_TCK */
	bool has_ended; /* a zombie */
	bool is_kernel_thread;
};

/* These append. */
int proc_list_processes(struct pids *pids);
int proc_list_threads(pid_t pid, struct pids *tids);

int proc_read_status(pid_t pid, pid_t tid, struct task_status *status);
int proc_parse_status(const char *stat_line, struct task_status *status);
/* The process of a thread, or -ESRCH. */
pid_t proc_process_of(pid_t tid);
/* The last number on the line of /proc/TID/status that has this label; -ESRCH without one. */
long long proc_status_number(pid_t tid, const char *label);
/* When the process that has this pid now began, on the wall clock. 0 if there is none. */
uint64_t proc_start_time(pid_t pid);
