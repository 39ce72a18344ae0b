#include "writer/writer.h"

#include <stdio.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/file.h"
#include "writer/soft_ring.h"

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
	struct counts total = tally_total(&writer->drain.tally),
		      past = tally_total(&writer->past.tally);
	const struct spool *spool = &writer->drain.spool;
	struct message message = { .kind = kind, .sender = (uint32_t)index_of(writer) };

	counts_add(&total, &past);
	message.progress = (struct progress){
		.samples = total.samples,
		.lost = counts_lost(&total),
		.raw_bytes = spool->raw_bytes,
		.stored_bytes = spool->stored_bytes,
		.newest = spool->newest,
		.missed_side_band = total.lost[LOSS_SIDE_BAND] + writer->drain.missed_echoes,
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
		if (!err && !lane->channel->overwrites)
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
	err = placement_bind(pthread_self(), setup->affinity);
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

static void settle_account(struct writer *writer)
{
	const struct spool *spool = &writer->drain.spool;
	struct account *account = writer->account, *past = &writer->past;
	struct note_writer_end total = { index_of(writer), spool->stored_bytes,
					 clock_read(CLOCK_THREAD_CPUTIME_ID), writer->wakeups,
					 spool->encoder.retries };

	account->is_short_of_memory |= tally_merge(&account->tally, &writer->drain.tally) ||
				       tally_merge(&past->tally, &writer->drain.tally);
	tally_reset(&writer->drain.tally);
	account->effort = (struct note_writer_end){
		.index = total.index,
		.bytes = total.bytes - past->effort.bytes,
		.cpu_time = total.cpu_time - past->effort.cpu_time,
		.wakeups = total.wakeups - past->effort.wakeups,
		.frame_retries = total.frame_retries - past->effort.frame_retries,
	};
	account->raw_bytes = spool->raw_bytes - past->raw_bytes;
	account->promise = spool->promise;
	memcpy(account->priority, writer->priority.name, sizeof(account->priority));
	past->effort = total;
	past->raw_bytes = spool->raw_bytes;
}

/* The spool is empty. */
static void complete_switch(struct writer *writer)
{
	settle_account(writer);
	writer->account = writer->next.account;
	writer->drain.spool.setup.flusher = writer->next.flusher;
	writer->next = (struct assignment){ 0 };
	tell(writer, MESSAGE_WRITER_SWITCHED);
}

/* Before the pass. */
static void obey(struct writer *writer, const struct message *message)
{
	if (message->kind == MESSAGE_SWITCH) {
		writer->next = message->assignment;
		drain_begin_cut(&writer->drain);
	} else if (message->kind == MESSAGE_NOTE_GAP) {
		drain_put_gap(&writer->drain, &message->gap);
	} else if (message->kind == MESSAGE_RENEW) {
		writer->account->is_short_of_memory |=
			drain_renew(&writer->drain, &message->renewal) != 0;
	} else if (message->kind == MESSAGE_REBIND) {
		placement_bind(pthread_self(), writer->setup.affinity);
	}
}

static void answer(struct writer *writer, struct tally *tally)
{
	if (tally && tally_merge(tally, &writer->past.tally) == 0)
		tally_merge(tally, &writer->drain.tally);
	tell(writer, MESSAGE_WRITER_PROGRESS);
}

/* Once for each quarter, or a coordinator that is stuck would get its pipe filled. */
static void tell_if_echo_fills(struct writer *writer)
{
	const struct perf_event_mmap_page *echo = writer->drain.echo;
	uint64_t head = echo ? echo->data_head : 0;

	if (echo && soft_ring_backlog(echo) > echo->data_size / 4 &&
	    head - writer->echo_told_at > echo->data_size / 4) {
		writer->echo_told_at = head;
		tell(writer, MESSAGE_WRITER_ECHO_FILLS);
	}
}

static void tell_news(struct writer *writer)
{
	uint64_t size = spool_size(&writer->drain.spool);

	if (writer->setup.gauge && size > writer->gauged_bytes &&
	    gauge_add(writer->setup.gauge, size - writer->gauged_bytes))
		tell(writer, MESSAGE_WRITER_SET_OFF_ALARM);
	writer->gauged_bytes = size;
	if (writer->drain.saw_program)
		tell(writer, MESSAGE_WRITER_SAW_PROGRAM);
	writer->drain.saw_program = false;
	tell_if_echo_fills(writer);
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
		obey(writer, &message);
		state = drain_pass(&writer->drain, now);
		is_urgent = writer->setup.is_unbuffered || message.kind == MESSAGE_FLUSH;
		if (is_urgent || now >= flush_at) {
			drain_flush(&writer->drain, now, is_urgent);
			flush_at = now + FLUSH_INTERVAL;
		}
		tell_news(writer);
		if (writer->next.flusher && drain_try_cut(&writer->drain))
			complete_switch(writer);
		else if (writer->next.flusher && state == DRAIN_CAUGHT_UP)
			state = DRAIN_WAITS_FOR_DISK;
		if (message.kind == MESSAGE_REPORT)
			answer(writer, message.tally);
	}
}

static void finish(struct writer *writer)
{
	if (writer->next.flusher) {
		drain_complete_cut(&writer->drain);
		complete_switch(writer);
	}
	drain_begin_cut(&writer->drain);
	drain_complete_cut(&writer->drain);
	settle_account(writer);
}

static void *run_writer(void *argument)
{
	struct writer *writer = argument;

	rcu_register_thread();
	writer->failure = settle_in(writer);
	if (!writer->failure) {
		tell(writer, MESSAGE_WRITER_STARTED);
		serve(writer);
		finish(writer);
	}
	rcu_unregister_thread();
	file_close(&writer->epoll_fd);
	file_close(&writer->setup.message_fd);
	tell(writer, MESSAGE_WRITER_STOPPED);
	return NULL;
}

int writer_start(struct writer *writer, const struct writer_setup *setup)
{
	pthread_t thread;
	int err;

	*writer = (struct writer){ .setup = *setup, .epoll_fd = -1, .account = setup->account };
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
	tally_free(&writer->past.tally);
}
