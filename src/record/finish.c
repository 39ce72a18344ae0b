/* Closing a recording whose threads have stopped. The time that takes does not grow with its size.
 */
#include "read/damage.h"
#include "record/last_waits.h"
#include "record/session.h"

static int sum_writers(const struct crew *crew, struct tally *tally)
{
	for (size_t i = 0; i < crew->member_count; i++)
		if (tally_merge(tally, &crew->members[i].writer.drain.tally))
			return -ENOMEM;
	return 0;
}

static uint64_t accounted_samples(const struct tally *tally)
{
	struct counts total = tally_total(tally);

	return total.samples + counts_lost(&total);
}

/* After a failed write only the files know what they hold. Returns how many samples they lack. */
static uint64_t recount_from_files(struct session *session)
{
	struct tally *tally = &session->summary.tally;
	uint64_t handled = accounted_samples(tally);
	struct recording recording;
	struct summary found = { 0 };
	struct error ignored;

	if (recording_open_fd(&recording, session->output.destination.fd, session->options->output,
			      &ignored) == 0)
		summary_scan(&found, &recording, &ignored);
	tally_free(tally);
	*tally = found.tally;
	strings_free(&found.damage);
	recording_close(&recording);
	return handled - MIN(accounted_samples(tally), handled);
}

static uint64_t take_off_unwritten(struct session *session)
{
	uint64_t total = 0;

	vec_for_each(event, &session->header.events) {
		vec_for_each(id, &event->ids) {
			const struct header_id *source = header_find_id(&session->header, *id);
			struct counts *counts =
				tally_counts(&session->summary.tally, source->event, source->cpu);
			size_t count = map_get(&session->crew.flushers[0].unwritten, *id);

			if (count == MAP_ABSENT || !counts)
				continue;
			counts->sample_bytes -= counts->sample_bytes / counts->samples * count;
			counts->samples -= count;
			total += count;
		}
	}
	return total;
}

static void describe_outcome(struct session *session, struct features *late)
{
	const struct tally *tally = &session->summary.tally;
	struct progress progress = crew_progress(&session->crew);

	programs_describe(&session->programs, late);
	if (tally->last_sample_time) {
		struct buffer *times = feature_begin(late, FEATURE_SAMPLE_TIME);

		buffer_put_u64(times, tally->first_sample_time);
		buffer_put_u64(times, tally->last_sample_time);
	}
	if (session->options->level && progress.stored_bytes)
		chronicle_compression(late, &session->header, session->options->level,
				      (uint32_t)MAX(progress.raw_bytes / progress.stored_bytes, 1));
}

/* A file that has failed gets nothing more. */
static void write_late_side_band(struct session *session, struct features *late)
{
	bool has_room = !session->crew.failed_sink;
	struct buffer records = { 0 };
	struct error error;
	int err = 0;

	if (has_room && session->options->side_band.at_tail)
		err = session_take_census(session, NULL, &error);
	if (has_room && !err)
		last_waits_collect(session, &records);
	collector_finish(session->collector, late, &records);
	if (has_room && !err)
		err = output_add_side_band(&session->output, &records, &error);
	if (!err)
		err = output_close_side_band(&session->output, &error);
	buffer_free(&records);
	if (err == -EPIPE)
		session->reader_has_left = true;
	else if (err)
		session_fail(session, &error);
}

static int write_ending(struct session *session, struct error *error)
{
	struct note_end end = { .duration = session->stopped_at - session->started_at };
	struct buffer epilogue = { 0 };
	struct features late = { 0 };
	int err;

	write_late_side_band(session, &late);
	end.side_band_bytes = output_side_band_size(&session->output);
	if (session->crew.failed_sink)
		end.unwritten = session->summary.form == FORM_PIPE ? take_off_unwritten(session)
								   : recount_from_files(session);
	describe_outcome(session, &late);
	chronicle_epilogue(&epilogue, &session->crew, &session->output, &end,
			   session->has_failed ? session->failure.text : "");
	err = output_finish(&session->output, &session->header, &late, &epilogue, error);
	if (story_take_records(&session->story, &epilogue) && !err)
		err = fail_memory(error);
	buffer_free(&epilogue);
	features_free(&late);
	return err;
}

void session_finish(struct session *session)
{
	struct summary *summary = &session->summary;
	struct error error;
	int err;

	*summary = (struct summary){ .header = &session->header,
				     .story = &session->story,
				     .form = session->output.destination.form };
	if (sum_writers(&session->crew, &summary->tally))
		session_fail(session, &(struct error){ .text = "out of memory for the counts" });
	err = write_ending(session, &error);
	if (err == -EPIPE)
		session->reader_has_left = true;
	else if (err)
		session_fail(session, &error);
	summary->bytes = output_size(&session->output);
	damage_list_from_story(&session->story, &summary->damage);
	if (err && !summary->damage.count)
		strings_add(&summary->damage, err == -EPIPE
						      ? "the reader closed the pipe before the end"
						      : error.text);

	/* The job may run on for long, and need the locked memory, the PMU or the recording. */
	crew_free(&session->crew);
	output_close(&session->output);
	rigging_close(&session->rigging);
	session->has_fallen_short |=
		!collector_conclude(session->collector, session->options->build_ids.debuginfod);
	collector_free(session->collector);
	session->collector = NULL;
}
