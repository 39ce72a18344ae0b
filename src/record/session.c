#include "record/session.h"

#include "base/log.h"

void session_fail(struct session *session, const struct error *error)
{
	if (session->has_failed)
		return; /* later failures are echoes of the first */
	session->has_failed = true;
	session->failure = *error;
	log_error(error);
}

static void enable_events(struct session *session, bool tracking, bool enable)
{
	channels_enable(&session->rigging.channels, tracking, enable);
	/* A task that forks during the call can give its child the old state, unseen by that call.
	 */
	if (session->options->target.scope != SCOPE_CPUS && !session->job.has_ended)
		channels_enable(&session->rigging.channels, tracking, enable);
}

void session_enable_samples(struct session *session, bool enable)
{
	enable_events(session, false, enable);
}

/* All forks are here, while there are no threads, and the job's before we change anything. */
static int start_processes(struct session *session, struct error *error)
{
	struct record_options *options = session->options;
	int err = 0;

	if (options->command)
		err = job_prepare(&session->job, options->command,
				  destination_is_stdout(options->output), error);
	if (!err)
		err = signals_prepare(&session->signals, options->command, error);
	if (!err)
		err = rigging_plan(&session->rigging, options, false, error);
	if (!err)
		err = output_claim(&session->output, options->output, options->as_directory,
				   (size_t)hwloc_bitmap_weight(session->rigging.topology.present),
				   error);
	return err;
}

static int begin_recording(struct session *session, struct error *error)
{
	enum recording_form form = session->output.destination.form;
	int err = chronicle_header(&session->header, &session->rigging, form, error);
	struct buffer preamble = { 0 };

	chronicle_preamble(&preamble, &session->rigging, form);
	if (!err && story_take_records(&session->story, &preamble))
		err = fail_memory(error);
	if (!err)
		err = output_begin(&session->output, &session->header, &preamble,
				   session->rigging.plan.writers.count, session->options->level,
				   error);
	buffer_free(&preamble);
	return err;
}

static int start_collector(struct session *session, struct error *error)
{
	const struct record_options *options = session->options;
	struct collector_setup setup = {
		.cache = options->build_ids.skip_cache ? NULL : options->build_ids.cache,
		.only_sampled = options->target.scope == SCOPE_CPUS && !options->build_ids.all,
		.wants_kernel = events_see_kernel(&options->events),
	};
	int err = options->build_ids.skip ? 0 : collector_start(&session->collector, &setup);

	return err ? fail(error, -err, "cannot start gathering build ids: %s", strerror(-err)) : 0;
}

static int start_threads(struct session *session, struct error *error)
{
	struct crew_setup setup = {
		.plan = &session->rigging.plan,
		.channels = &session->rigging.channels,
		.header = &session->header,
		.binaries = collector_binaries(session->collector),
		.sieve = rigging_sieve(&session->rigging),
		.sinks = session->output.sinks.items,
		.is_funnelled = session->output.destination.form != FORM_DIRECTORY,
		.level = session->options->level,
		.priority = session->options->priority,
		.is_unbuffered = session->options->is_unbuffered,
		.memory = session->rigging.topology.memory,
	};
	int err = crew_start_writers(&session->crew, &setup, error);

	if (err)
		return err;
	if (session->options->target.scope != SCOPE_JOB)
		enable_events(session, true, true);
	/* In a single file these records must come first, so the flushers start after them. */
	err = chronicle_side_band(&session->output, &session->rigging, &session->header,
				  &session->job, setup.binaries, error);
	return err ? err : crew_start_flushers(&session->crew, error);
}

/* The job runs already, and may not be repeatable, so any name is better than none. */
static void publish(struct session *session)
{
	struct error error;

	if (!output_publish(&session->output, &error))
		return;
	if (!session->output.is_published) {
		session_fail(session, &error);
		return;
	}
	session->options->output = session->output.destination.path;
	session->has_fallen_short = true;
	error_hint(&error, "recording to %s instead", session->options->output);
	log_error(&error);
}

static int go(struct session *session, struct error *error)
{
	const struct record_options *options = session->options;
	int err = signals_take_over(&session->signals, error);

	if (err)
		return err;
	if (options->target.scope != SCOPE_JOB && !options->schedule.starts_disabled)
		session_enable_samples(session, true);
	output_commit(&session->output);
	session->started_at = clock_now();
	err = options->command ? job_start(&session->job, error) : 0;
	if (!err)
		publish(session);
	return err;
}

int session_start(struct session *session, struct record_options *options, struct error *error)
{
	int err;

	*session = (struct session){ .options = options, .signals.fd = -1 };
	err = start_processes(session, error);
	/* A pipe's header has gone out before any build id is known. */
	options->build_ids.skip |= session->output.destination.form == FORM_PIPE;
	if (!err)
		err = rigging_open(&session->rigging, session->job.pid, error);
	if (!err)
		err = begin_recording(session, error);
	if (!err)
		err = start_collector(session, error);
	if (!err)
		err = start_threads(session, error);
	if (err)
		return err;
	rigging_warn(&session->rigging);
	if (options->target.scope == SCOPE_JOB && job_changes_identity(&session->job))
		log_warning("%s is set-user-ID or set-group-ID, so the kernel will drop our events "
			    "when it starts: use -a, or run as its owner",
			    options->command[0]);
	return go(session, error);
}

void session_record(struct session *session)
{
	session_watch(session);
	session_finish(session);
}

void session_close(struct session *session)
{
	job_cancel(&session->job);
	channels_enable(&session->rigging.channels, false, false);
	crew_free(&session->crew);
	collector_finish(session->collector, NULL);
	output_close(&session->output);
	rigging_free(&session->rigging);
	signals_close(&session->signals);
	summary_free(&session->summary);
	story_free(&session->story);
	header_free(&session->header);
}
