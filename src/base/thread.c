#include "base/thread.h"

#include <signal.h>

#include "base/macros.h"

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	sigset_t all, before;
	int number;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes,
				  MIB); /* batch jobs often set 'ulimit -s' to gigabytes */
	pthread_sigmask(SIG_SETMASK, &all, &before);
	number = pthread_create(thread, &attributes, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return -number;
}
