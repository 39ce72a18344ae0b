/*
 * A line of processes, each of which lives for 4 ms and leaves a child.
 *
 *   lineage GATE COUNT
 *
 * The one that finds GATE makes COUNT getppid() calls from last_of_the_line(), and prints "done".
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static __attribute__((noinline)) void last_of_the_line(long count)
{
	while (count--)
		syscall(SYS_getppid);
	puts("done");
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	while (access(argv[1], F_OK)) {
		usleep(4000);
		if (fork() > 0)
			_exit(0);
	}
	last_of_the_line(strtol(argv[2], NULL, 10));
	return 0;
}
