/*
 * Stands between a recorder and its job, to tell their costs apart.
 *
 *   timed REPORT COMMAND...
 *
 * REPORT gets: the monotonic times of the job's start and end, the CPU seconds of the job, and the
 * bytes of anonymous memory and of rings that the recorder holds when the job ends.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double seconds(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double cpu_seconds(const struct rusage *usage)
{
	return (double)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) +
	       (double)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) / 1e6;
}

static unsigned long long anonymous_bytes(char *line)
{
	return strncmp(line, "RssAnon:", 8) == 0 ? 1024 * strtoull(line + 8, NULL, 10) : 0;
}

/* Whether rings count as resident depends on the kernel, so they are taken from the maps. */
static unsigned long long ring_bytes(char *line)
{
	unsigned long long start = strtoull(line, &line, 16);

	return strstr(line, "[perf_event]") ? strtoull(line + 1, NULL, 16) - start : 0;
}

static unsigned long long sum_lines(pid_t pid, const char *name,
				    unsigned long long (*value)(char *line))
{
	unsigned long long sum = 0;
	char line[4200];
	FILE *file;

	snprintf(line, sizeof(line), "/proc/%d/%s", pid, name);
	file = fopen(line, "re");
	while (file && fgets(line, sizeof(line), file))
		sum += value(line);
	if (file)
		fclose(file);
	return sum;
}

static pid_t parent(void)
{
	char line[512] = "", *name_end;
	FILE *file = fopen("/proc/self/stat", "re"); /* getppid() is what the benchmark counts */

	if (file && !fgets(line, sizeof(line), file))
		line[0] = '\0';
	if (file)
		fclose(file);
	name_end = strrchr(line, ')');
	return name_end ? (pid_t)strtol(name_end + 3, NULL, 10) : 0;
}

int main(int argc, char **argv)
{
	double start = seconds(CLOCK_MONOTONIC), end;
	pid_t job = argc > 2 ? fork() : -1;
	unsigned long long memory;
	struct rusage usage;
	FILE *report;
	int status;

	if (job == 0) {
		execvp(argv[2], argv + 2);
		_exit(127);
	}
	if (job < 0 || wait4(job, &status, 0, &usage) != job)
		return 2;
	end = seconds(CLOCK_MONOTONIC);
	memory = sum_lines(parent(), "status", anonymous_bytes) +
		 sum_lines(parent(), "maps", ring_bytes);
	report = fopen(argv[1], "we");
	if (!report)
		return 2;
	fprintf(report, "%.6f %.6f %.6f %llu\n", start, end,
		cpu_seconds(&usage) + seconds(CLOCK_PROCESS_CPUTIME_ID), memory);
	return fclose(report) || status;
}
