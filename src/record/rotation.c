#include "base/log.h"
#include "base/units.h"
#include "record/session.h"

#define PATIENCE_WITH_COLLECTOR (500 * MILLISECOND)
#define COLLECTOR_CHECK_INTERVAL (2 * MILLISECOND)

struct gauge *rotation_gauge(struct session *session)
{
	const struct record_options *options = session->options;

	return options->max_size || options->rotation.size ? &session->rotation.gauge : NULL;
}

void rotation_start(struct session *session)
{
	const struct rotation_options *options = &session->options->rotation;

	session->rotation.archive = (struct archive){ options->most_pieces, options->most_bytes };
	session->rotation.due_at =
		options->interval ? session->started_at + options->interval : NEVER;
}

static uint64_t stored_by(const struct shift *shift)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < shift->account_count; i++)
		bytes += shift->accounts[i].effort.bytes;
	return bytes;
}

/* Until the last step nothing has changed, and after a failure the current piece is the last. */
static int open_next_piece(struct session *session, struct piece *next, struct shift *shift,
			   struct error *error)
{
	struct output *current = &session->piece->output;
	int err = output_claim_next(&next->output, current, session->options->output, error);

	next->number = session->piece->number + 1;
	if (!err)
		err = piece_begin(session, next, error);
	if (!err)
		err = crew_prepare_shift(&session->crew, shift, next->output.sinks.items, error);
	return err ? err : output_succeed(&next->output, current, error);
}

static void begin_switch(struct session *session)
{
	struct piece *next = &session->pieces[session->piece == session->pieces];
	struct binaries *binaries = collector_binaries(session->collector);
	struct shift shift = { 0 };
	struct error error;

	if (open_next_piece(session, next, &shift, &error)) {
		session_fail(session, &error);
		shift_free(&shift);
		piece_close(next);
		return;
	}
	if (binaries)
		binaries_begin_piece(binaries, next->number);
	gaps_split(session);
	session->rotation.cut_time = timekeeper_now(&session->timekeeper);
	session->piece->ended_at = next->started_at = clock_now();
	session->previous_piece = session->piece;
	session->piece = next;
	crew_switch(&session->crew, &shift);
	session->rotation.stage = ROTATION_SWITCHING;
}

static void end_switch(struct session *session)
{
	struct rotation *rotation = &session->rotation;
	struct crew *crew = &session->crew;
	struct error error;

	crew_catch_up(crew); /* the first to switch have side band from before the last did */
	history_close_piece(session, session->previous_piece, &crew->previous_shift,
			    rotation->cut_time);
	if (history_open_piece(session, session->piece, rotation->cut_time, &error))
		session_fail(session, &error);
	if (piece_admit_writers(session, session->piece, &error))
		session_fail(session, &error);
	collector_hurry(session->collector);
	rotation->collector_deadline = clock_now() + PATIENCE_WITH_COLLECTOR;
	rotation->gauged_before_piece += stored_by(&crew->previous_shift);
	rotation->stage = ROTATION_WRITING;
}

static uint64_t live_bytes(const struct session *session, uint64_t gauged)
{
	uint64_t bytes = gauged - MIN(session->rotation.gauged_in_finished, gauged);

	return bytes + session->piece->opening_size +
	       (session->previous_piece ? session->previous_piece->opening_size : 0);
}

static void prune(struct session *session, uint64_t gauged)
{
	archive_prune(&session->rotation.archive, session->piece->output.destination.parent,
		      live_bytes(session, gauged));
}

static void finish_previous_piece(struct session *session)
{
	struct rotation *rotation = &session->rotation;
	uint32_t number = session->previous_piece->number;

	piece_finish(session, session->previous_piece, &session->crew.previous_shift);
	shift_free(&session->crew.previous_shift);
	piece_close(session->previous_piece);
	session->previous_piece = NULL;
	rotation->gauged_in_finished = rotation->gauged_before_piece;
	rotation->stage = ROTATION_IDLE;
	prune(session, gauge_read(&rotation->gauge));
	session_announce(session, number);
}

void rotation_advance(struct session *session)
{
	struct rotation *rotation = &session->rotation;

	if (rotation->stage == ROTATION_SWITCHING && !session->crew.switches_owed)
		end_switch(session);
	if (rotation->stage == ROTATION_WRITING && !session->crew.previous_shift.flushers_running &&
	    (collector_has_caught_up(session->collector) ||
	     clock_now() >= rotation->collector_deadline))
		finish_previous_piece(session);
}

static uint64_t room_below(uint64_t limit, uint64_t used)
{
	return limit ? limit - MIN(used, limit) : UINT64_MAX;
}

/* Acts on the limits that are reached, and returns the room that the others leave. */
static uint64_t enforce_sizes(struct session *session, uint64_t gauged)
{
	const struct record_options *options = session->options;
	struct rotation *rotation = &session->rotation;
	uint64_t live = live_bytes(session, gauged);
	uint64_t in_all = room_below(options->max_size, session->summary.bytes + live);
	uint64_t in_piece =
		room_below(rotation->stage == ROTATION_SWITCHING ? 0 : options->rotation.size,
			   gauged - MIN(rotation->gauged_before_piece, gauged));

	if (!in_all && !(session->requests & REQUEST_STOP)) {
		log_note("stopping at --max-size %s", format_size(options->max_size).text);
		session_request_stop(session);
	}
	rotation->is_wanted |= !in_piece;
	prune(session, gauged);
	/* A limit that is reached has no room, and needs no alarm. Pruning leaves some. */
	return tighter_limit(tighter_limit(in_all, in_piece),
			     archive_room(&rotation->archive) - live);
}

static void watch_sizes(struct session *session)
{
	struct gauge *gauge = rotation_gauge(session);

	for (bool is_set = !gauge; !is_set;) {
		uint64_t gauged = gauge_read(gauge), room = enforce_sizes(session, gauged);

		is_set = gauge_set_alarm(gauge, gauged + MIN(room, UINT64_MAX / 2));
	}
}

void rotation_tend(struct session *session)
{
	struct rotation *rotation = &session->rotation;

	rotation_advance(session);
	watch_sizes(session);
	for (uint64_t now = clock_now(); now >= rotation->due_at;
	     rotation->due_at += session->options->rotation.interval)
		rotation->is_wanted = true;
	if (!rotation->is_wanted || rotation->stage != ROTATION_IDLE || session_is_ending(session))
		return;
	rotation->is_wanted = false;
	begin_switch(session);
}

uint64_t rotation_deadline(const struct session *session)
{
	bool awaits_collector = session->rotation.stage == ROTATION_WRITING &&
				!session->crew.previous_shift.flushers_running;

	return awaits_collector ? clock_now() + COLLECTOR_CHECK_INTERVAL : NEVER;
}
