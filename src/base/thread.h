#pragma once

#include <pthread.h>

/* Starts a thread that takes no signals. Returns 0 or -errno. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
/* Calls `work` for each index below `count`, on up to `most` threads, of which this is one. */
void threads_share_work(size_t most, size_t count, void (*work)(void *context, size_t index),
			void *context);
/* How many CPUs this thread may run on. */
size_t threads_worth_starting(void);
