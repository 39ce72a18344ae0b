/* A writer: the detached thread that drains some CPUs' rings. Messages are all that reach it. */
#pragma once

#include "writer/drain.h"
#include "writer/placement.h"

struct writer_setup {
	struct drain_setup drain;
	hwloc_const_bitmap_t affinity;
	int priority; /* for priority_take() */
	bool is_unbuffered;
	int message_fd; /* the thread closes it */
	int ack_fd;
};

/* The thread owns all of it from writer_start() until it has sent MESSAGE_WRITER_STOPPED. */
struct writer {
	_Alignas(CACHE_LINE) struct writer_setup setup;
	int epoll_fd;
	int failure;
	struct error error;
	struct priority priority;
	uint64_t wakeups;
	uint64_t cpu_time;
	struct drain drain;
};

int writer_start(struct writer *writer, const struct writer_setup *setup);
/* Once the thread and its flusher have stopped. */
void writer_free(struct writer *writer);
