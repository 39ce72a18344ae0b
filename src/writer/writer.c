#include "writer/writer.h"

#include <stdio.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/file.h"

#define FLUSH_INTERVAL (400 * MILLISECOND) /* a sample waits for two at most, so under a second */
#define DISK_RETRY_MS 5
#define URGENT_LEVEL_MAX 9
#define EVENTS_PER_WAIT 64

static size_t index_of(const struct writer *writer)
{
	return writer->setup.drain.spool.writer;
}

static void tell(const struct writer *writer, enum message_kind kind)
{
	struct counts total = tally_total(&writer->drain.tally);
	const struct spool *spool = &writer->drain.spool;
	struct message message = {
		.kind = kind,
		.sender = (uint32_t)index_of(writer),
		.progress = { total.samples, counts_lost(&total), spool->raw_bytes,
			      spool->stored_bytes, spool->newest },
	};

	message_send(writer->setup.ack_fd, message);
}

static int watch(struct writer *writer, int fd, uint32_t how)
{
	struct epoll_event event = { .events = EPOLLIN | how, .data.fd = fd };

	if (epoll_ctl(writer->epoll_fd, EPOLL_CTL_ADD, fd, &event))
		return fail_errno(&writer->error, "a writer cannot watch its rings");
	return 0;
}

static int watch_all(struct writer *writer)
{
	int err;

	writer->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (writer->epoll_fd < 0)
		return fail_errno(&writer->error, "a writer cannot watch its rings");
	err = watch(writer, writer->setup.message_fd, 0);
	/*
	 * By edge: a descriptor whose task has ended reports a hang-up for ever, yet is still woken
	 * for the others on its ring.
	 */
	vec_for_each(lane, &writer->drain.lanes)
		if (!err)
			err = watch(writer, lane->channel->descriptors.items[0].fd, EPOLLET);
	return err;
}

/* At a high level one pass takes up to a second, for which the job would stand still. */
static int priority_wish(const struct writer_setup *setup)
{
	bool is_slow = setup->drain.spool.level > URGENT_LEVEL_MAX;

	return setup->priority == PRIORITY_AUTOMATIC && is_slow ? 0 : setup->priority;
}

static int settle_in(struct writer *writer)
{
	const struct writer_setup *setup = &writer->setup;
	char name[16];
	int err;

	snprintf(name, sizeof(name), "writer-%u", (unsigned)index_of(writer) % 100000);
	pthread_setname_np(pthread_self(), name);
	/* First, so that whatever we allocate is first touched on our own node. */
	err = placement_bind(setup->affinity);
	if (err)
		return fail(&writer->error, -err, "cannot run a writer on CPUs %s: %s",
			    cpus_format(setup->affinity).text, strerror(-err));
	if (drain_init(&writer->drain, &setup->drain))
		return fail(&writer->error, ENOMEM,
			    "no memory for a writer's buffers: raise 'ulimit -v', or use fewer "
			    "writers");
	err = priority_take(&writer->priority, priority_wish(setup));
	if (err) {
		error_describe(&writer->error, "-r %d: cannot take that priority: %s",
			       setup->priority, strerror(-err));
		error_hint(&writer->error,
			   "it needs CAP_SYS_NICE or 'ulimit -r %d'; without -r, writers take the "
			   "best allowed",
			   setup->priority);
		return err;
	}
	return watch_all(writer);
}

/* Returns whether a message is waiting. */
static bool wait_for_work(struct writer *writer, int timeout, uint64_t *now)
{
	struct epoll_event events[EVENTS_PER_WAIT];
	uint64_t slept_at = clock_now();
	int count = epoll_wait(writer->epoll_fd, events, EVENTS_PER_WAIT, timeout);
	bool has_message = false;

	*now = clock_now();
	writer->wakeups += timeout != 0;
	priority_account(&writer->priority, slept_at, *now);
	for (int i = 0; i < count; i++)
		has_message |= events[i].data.fd == writer->setup.message_fd;
	return has_message;
}

static int timeout_after(enum drain_state state, uint64_t flush_at, uint64_t now)
{
	if (state == DRAIN_CAUGHT_UP)
		return clock_timeout(flush_at, now);
	return state == DRAIN_WAITS_FOR_DISK ? DISK_RETRY_MS : 0;
}

static void serve(struct writer *writer)
{
	uint64_t now = clock_now(), flush_at = now + FLUSH_INTERVAL;
	enum drain_state state = DRAIN_BEHIND;

	for (;;) {
		struct message message = { .kind = MESSAGE_NONE };
		bool is_urgent;

		if (wait_for_work(writer, timeout_after(state, flush_at, now), &now) &&
		    !message_receive(writer->setup.message_fd, &message))
			return;
		state = drain_pass(&writer->drain, now);
		is_urgent = writer->setup.is_unbuffered || message.kind == MESSAGE_FLUSH;
		if (is_urgent || now >= flush_at) {
			drain_flush(&writer->drain, now, is_urgent);
			flush_at = now + FLUSH_INTERVAL;
		}
		if (message.kind == MESSAGE_REPORT)
			tell(writer, MESSAGE_WRITER_PROGRESS);
		if (writer->drain.saw_program)
			tell(writer, MESSAGE_WRITER_SAW_PROGRAM);
		writer->drain.saw_program = false;
	}
}

static void *run_writer(void *argument)
{
	struct writer *writer = argument;

	rcu_register_thread();
	writer->failure = settle_in(writer);
	if (!writer->failure) {
		tell(writer, MESSAGE_WRITER_STARTED);
		serve(writer);
		drain_finish(&writer->drain);
	}
	rcu_unregister_thread();
	file_close(&writer->epoll_fd);
	file_close(&writer->setup.message_fd);
	writer->cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
	tell(writer, MESSAGE_WRITER_STOPPED);
	return NULL;
}

int writer_start(struct writer *writer, const struct writer_setup *setup)
{
	pthread_t thread;
	int err;

	*writer = (struct writer){ .setup = *setup, .epoll_fd = -1 };
	err = thread_start(&thread, run_writer, writer);
	if (err)
		file_close(&writer->setup.message_fd);
	else
		pthread_detach(thread);
	return err;
}

void writer_free(struct writer *writer)
{
	drain_free(&writer->drain);
}
