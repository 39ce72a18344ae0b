#include "base/proc.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/units.h"

#define PF_KTHREAD 0x00200000

static int list_numbers(const char *path, struct pids *numbers)
{
	struct strings names = { 0 };
	int err = file_list(AT_FDCWD, path, &names);
	uint64_t number;

	vec_for_each(name, &names)
		if (!err && parse_number(*name, &number))
			err = vec_add(numbers, (pid_t)number);
	strings_free(&names);
	return err;
}

int proc_list_processes(struct pids *pids)
{
	return list_numbers("/proc", pids);
}

int proc_list_threads(pid_t pid, struct pids *tids)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	return list_numbers(path, tids);
}

/* PID (NAME) STATE PARENT ... The name is any bytes, so it ends at the last parenthesis. */
int proc_parse_status(const char *stat_line, struct task_status *status)
{
	enum {
		PARENT = 4,
		FLAGS = 9,
		THREADS = 20
	};
	const char *open = strchr(stat_line, '('), *close = strrchr(stat_line, ')');
	long long fields[THREADS + 1];
	char *at;

	if (!open || !close || close < open || strnlen(close, 4) < 4)
		return -EINVAL;
	at = (char *)close + 3;
	for (int i = PARENT; i <= THREADS; i++)
		fields[i] = strtoll(at, &at, 10);
	snprintf(status->name, sizeof(status->name), "%.*s", (int)(close - open - 1), open + 1);
	status->has_ended = close[2] == 'Z' || close[2] == 'X';
	status->parent = (pid_t)fields[PARENT];
	status->is_kernel_thread = fields[FLAGS] & PF_KTHREAD;
	status->threads = (long)fields[THREADS];
	return 0;
}

int proc_read_status(pid_t pid, pid_t tid, struct task_status *status)
{
	char path[64], line[1024];
	int err;

	/* /proc/PID/stat would add up the times of all threads. */
	snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", pid, tid);
	err = file_read_text(AT_FDCWD, path, line, sizeof(line));
	return err ? err : proc_parse_status(line, status);
}

pid_t proc_process_of(pid_t tid)
{
	char path[32], text[1024];
	const char *line;

	snprintf(path, sizeof(path), "/proc/%d/status", tid);
	file_read_text(AT_FDCWD, path, text, sizeof(text));
	line = strstr(text, "\nTgid:");
	return line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : -ESRCH;
}
