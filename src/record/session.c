#include "record/session.h"

#include "base/log.h"
#include "sideband/kcore.h"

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
	tracer_enable(session->rigging.tracer, enable);
}

bool session_follows_programs(const struct session *session)
{
	return !session->options->sampling.no_bpf_events &&
	       events_see_kernel(&session->options->events);
}

int session_take_census(struct session *session, const struct pids *elders, struct error *error)
{
	struct census_setup setup = {
		.rigging = &session->rigging,
		.header = &session->header,
		.job = &session->job,
		.output = &session->output,
		.crew = elders ? &session->crew : NULL,
		.binaries = collector_binaries(session->collector),
		.programs = session_follows_programs(session) ? &session->programs : NULL,
		.elders = elders,
	};

	return census_take(&setup, error);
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
	char path[PATH_MAX];
	struct collector_setup setup = {
		.options = &session->options->build_ids,
		.sees_all_tasks = session->options->target.scope == SCOPE_CPUS,
		.sees_kernel = events_see_kernel(&session->options->events),
		.has_kcore = session->options->side_band.kcore,
		.style = census_style(session->options, &session->header),
		.recording = session->output.destination.fd,
		.recording_path = path,
	};
	int err;

	if (session->options->build_ids.skip)
		return 0;
	destination_real_path(&session->output.destination, path);
	err = collector_start(&session->collector, &setup);
	return err ? fail(error, -err, "cannot start gathering build ids: %s", strerror(-err)) : 0;
}

static int copy_kernel(const struct session *session, struct error *error)
{
	int err = session->options->side_band.kcore
			  ? kcore_copy(session->output.destination.fd, true)
			  : 0;

	if (err == -EACCES)
		return fail(error, EACCES,
			    "--kcore: kernel.kptr_restrict hides the kernel's addresses");
	return err ? fail(error, -err, "--kcore: cannot copy the kernel to %s: %s",
			  session->options->output, strerror(-err))
		   : 0;
}

/* The writers drain meanwhile. */
static int begin_side_band(struct session *session, struct error *error)
{
	const struct record_options *options = session->options;
	struct pids elders = { 0 };
	int err;

	if (options->target.scope == SCOPE_CPUS)
		proc_list_processes(&elders);
	if (options->target.scope != SCOPE_JOB)
		enable_events(session, true, true);
	err = copy_kernel(session, error);
	if (!err && !options->side_band.at_tail)
		err = session_take_census(session, &elders, error);
	vec_free(&elders);
	return err ? err : output_end_side_band(&session->output, error);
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
		.omits_rounds = session->options->side_band.at_tail,
		.level = session->options->level,
		.priority = session->options->priority,
		.is_unbuffered = session->options->is_unbuffered,
		.memory = session->rigging.topology.memory,
	};
	int err = crew_start_writers(&session->crew, &setup, error);

	/* In a single file the side band must come first, so the flushers start after it. */
	if (!err)
		err = begin_side_band(session, error);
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
	tracer_enable(session->rigging.tracer, !options->schedule.starts_disabled);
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
	collector_free(session->collector);
	programs_free(&session->programs);
	output_close(&session->output);
	rigging_free(&session->rigging);
	signals_close(&session->signals);
	summary_free(&session->summary);
	story_free(&session->story);
	header_free(&session->header);
}
