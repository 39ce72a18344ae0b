#include "base/thread.h"

#include <signal.h>

#include "base/macros.h"
#include "base/vec.h"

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

struct shared_work {
	size_t next; /* atomic */
	size_t count;
	void (*work)(void *context, size_t index);
	void *context;
};

static void *take_work(void *argument)
{
	struct shared_work *shared = argument;
	size_t index;

	while ((index = __atomic_fetch_add(&shared->next, 1, __ATOMIC_RELAXED)) < shared->count)
		shared->work(shared->context, index);
	return NULL;
}

void threads_share_work(size_t most, size_t count, void (*work)(void *context, size_t index),
			void *context)
{
	struct shared_work shared = { 0, count, work, context };
	VEC(pthread_t) others = { 0 };

	while (others.count + 1 < MIN(most, count) && vec_push(&others)) {
		if (thread_start(&others.items[others.count - 1], take_work, &shared)) {
			others.count--;
			break;
		}
	}
	take_work(&shared);
	vec_for_each(thread, &others)
		pthread_join(*thread, NULL);
	vec_free(&others);
}

size_t threads_worth_starting(void)
{
	cpu_set_t allowed;

	/* It fails only on a machine with more CPUs than the set holds. */
	return sched_getaffinity(0, sizeof(allowed), &allowed) ? CPU_SETSIZE
							       : (size_t)CPU_COUNT(&allowed);
}
