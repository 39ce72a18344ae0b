#pragma once

#include <pthread.h>

/* Starts a thread that takes no signals. Returns 0 or -errno. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
