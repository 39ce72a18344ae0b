#include "writer/crew.h"

#include <poll.h>
#include <unistd.h>

#include "base/file.h"
#include "plan/budget.h"

static int fail_to_start(struct error *error, const char *what, int err)
{
	error_describe(error, "cannot start a %s: %s", what, strerror(-err));
	if (err == -EMFILE)
		error_hint(error, "raise 'ulimit -Hn', or use fewer writers");
	else if (err == -EAGAIN)
		error_hint(error, "raise 'ulimit -u' or 'ulimit -v', or use fewer writers");
	return err;
}

static int prepare_flushers(struct crew *crew, const struct crew_setup *setup)
{
	size_t writers = setup->plan->writers.count, count = setup->is_funnelled ? 1 : writers;
	int err = 0;

	crew->flushers = calloc(count, sizeof(*crew->flushers));
	if (!crew->flushers)
		return -ENOMEM;
	for (size_t i = 0; i < count && !err; i++) {
		struct flusher_setup flusher = {
			.index = i,
			.sink = &setup->sinks[i],
			/* Beside its writer it finds the blocks in the cache. */
			.affinity =
				count == writers ? setup->plan->writers.items[i].affinity : NULL,
			.keeps_priority = setup->priority == 0,
			.funnelled_writers = setup->is_funnelled ? writers : 0,
			.omits_rounds = setup->omits_rounds,
			.ack_fd = crew->ack_fds[1],
		};

		err = flusher_init(&crew->flushers[crew->flusher_count++], &flusher);
	}
	return err;
}

static int start_writer(struct crew *crew, const struct crew_setup *setup, size_t index)
{
	const struct writer_plan *plan = &setup->plan->writers.items[index];
	struct crew_member *member = &crew->members[index];
	struct writer_setup writer = {
		.drain = { .channels = setup->channels,
			   .header = setup->header,
			   .binaries = setup->binaries,
			   .sieve = setup->sieve },
		.affinity = plan->affinity,
		.priority = setup->priority,
		.is_unbuffered = setup->is_unbuffered,
		.ack_fd = crew->ack_fds[1],
	};
	int fds[2], err;

	if (pipe2(fds, O_CLOEXEC))
		return -errno;
	writer.message_fd = fds[0];
	writer.drain.spool = (struct spool_setup){
		.writer = index,
		.level = setup->level,
		.frame_input_max = frame_input_max(header_has_stack_dumps(setup->header)),
		.pool_size = pool_size_for(setup->plan, plan, setup->memory),
		.node = plan->node,
		.flusher = &crew->flushers[setup->is_funnelled ? 0 : index],
	};
	*member = (struct crew_member){ .message_fd = fds[1] };
	crew->member_count++;
	err = writer_start(&member->writer, &writer);
	member->is_running = !err;
	crew->writers_running += !err;
	crew->starting += !err;
	return err;
}

int crew_start_writers(struct crew *crew, const struct crew_setup *setup, struct error *error)
{
	size_t count = setup->plan->writers.count;
	int err;

	*crew = (struct crew){ .ack_fds = { -1, -1 } };
	crew->members = aligned_alloc(_Alignof(struct crew_member), count * sizeof(*crew->members));
	if (!crew->members)
		return fail_memory(error);
	err = pipe2(crew->ack_fds, O_CLOEXEC) ? -errno : prepare_flushers(crew, setup);
	for (size_t i = 0; i < count && !err; i++)
		err = start_writer(crew, setup, i);
	while (crew->starting)
		crew_listen(crew);
	if (err)
		return fail_to_start(error, "writer", err);
	for (size_t i = 0; i < crew->member_count; i++) {
		if (!crew->members[i].is_running) {
			*error = crew->members[i].writer.error;
			return crew->members[i].writer.failure;
		}
	}
	return 0;
}

int crew_start_flushers(struct crew *crew, struct error *error)
{
	for (size_t i = 0; i < crew->flusher_count; i++) {
		/* The side band that is in the file already may have times up to this. */
		int err = flusher_start(&crew->flushers[i], crew_progress(crew).newest + 1);

		if (err)
			return fail_to_start(error, "flusher", err);
		crew->flushers_running++;
	}
	return 0;
}

static void stop_flushers_after_writers(struct crew *crew)
{
	for (size_t i = 0; i < crew->flusher_count && crew->is_stopping && !crew->writers_running;
	     i++)
		flusher_stop(&crew->flushers[i]);
}

static void hear_writer(struct crew *crew, struct crew_member *member,
			const struct message *message)
{
	member->progress = message->progress;
	crew->reports_owed -= member->owes_progress;
	member->owes_progress = false;
	if (message->kind != MESSAGE_WRITER_PROGRESS && crew->starting)
		crew->starting--;
	if (message->kind == MESSAGE_WRITER_STOPPED) {
		member->is_running = false;
		crew->writers_running--;
		stop_flushers_after_writers(crew);
	}
}

void crew_listen(struct crew *crew)
{
	struct message message;

	if (!message_receive(crew_fd(crew), &message))
		return;
	if (message.kind == MESSAGE_FLUSHER_STOPPED) {
		flusher_join(&crew->flushers[message.sender]);
		crew->flushers_running--;
	} else if (message.kind == MESSAGE_WRITER_SAW_PROGRAM) {
		crew->saw_program = true;
	} else if (message.kind != MESSAGE_WRITE_FAILED) {
		hear_writer(crew, &crew->members[message.sender], &message);
	} else if (!crew->failed_sink) {
		crew->failed_sink = crew->flushers[message.sender].setup.sink;
	}
}

void crew_flush(struct crew *crew)
{
	for (size_t i = 0; i < crew->member_count && !crew->is_stopping; i++)
		message_send(crew->members[i].message_fd,
			     (struct message){ .kind = MESSAGE_FLUSH });
}

void crew_ask_for_progress(struct crew *crew)
{
	if (crew->reports_owed || crew->is_stopping)
		return;
	for (size_t i = 0; i < crew->member_count; i++) {
		crew->members[i].owes_progress = true;
		message_send(crew->members[i].message_fd,
			     (struct message){ .kind = MESSAGE_REPORT });
	}
	crew->reports_owed = crew->member_count;
}

struct progress crew_progress(const struct crew *crew)
{
	struct progress sum = { 0 };

	for (size_t i = 0; i < crew->member_count; i++) {
		const struct progress *progress = &crew->members[i].progress;

		sum.samples += progress->samples;
		sum.lost += progress->lost;
		sum.raw_bytes += progress->raw_bytes;
		sum.stored_bytes += progress->stored_bytes;
		sum.newest = MAX(sum.newest, progress->newest);
	}
	return sum;
}

uint64_t crew_newest_time(struct crew *crew)
{
	crew_ask_for_progress(crew);
	while (crew->reports_owed)
		crew_listen(crew);
	return crew_progress(crew).newest;
}

void crew_stop(struct crew *crew)
{
	if (crew->is_stopping)
		return;
	crew->is_stopping = true;
	for (size_t i = 0; i < crew->member_count; i++)
		file_close(&crew->members[i].message_fd);
	stop_flushers_after_writers(crew);
}

bool crew_has_stopped(const struct crew *crew)
{
	return !crew->writers_running && !crew->flushers_running;
}

/* After a failed start, a writer may be waiting for blocks that no flusher will return. */
static void discard_unwritten_blocks(struct crew *crew)
{
	for (size_t i = 0; i < crew->flusher_count; i++)
		if (!crew->flushers[i].is_running)
			flusher_discard(&crew->flushers[i]);
}

void crew_free(struct crew *crew)
{
	if (!crew->members)
		return;
	crew_stop(crew);
	while (!crew_has_stopped(crew)) {
		discard_unwritten_blocks(crew);
		if (poll(&(struct pollfd){ .fd = crew_fd(crew), .events = POLLIN }, 1, 10) > 0)
			crew_listen(crew);
	}
	for (size_t i = 0; i < crew->member_count; i++)
		writer_free(&crew->members[i].writer);
	for (size_t i = 0; i < crew->flusher_count; i++)
		flusher_free(&crew->flushers[i]);
	file_close(&crew->ack_fds[0]);
	file_close(&crew->ack_fds[1]);
	free(crew->members);
	free(crew->flushers);
	crew->members = NULL;
}
