#include "record/rigging.h"

#include <sys/resource.h>

#include "base/log.h"
#include "base/privilege.h"
#include "base/units.h"
#include "event/syscall.h"

#define WAKEUP_BYTES \
	(2 * MIB) /* beyond this, fewer wake-ups save nothing and the job pauses longer */
#define LIMIT_PER_BACKLOG 16
#define DESCRIPTORS_PER_WRITER 7 /* two of them for the next piece */
#define DESCRIPTORS_SPARE 32

static int configure_events(struct record_options *options, struct error *error)
{
	const struct target *target = &options->target;
	bool inherits_by_default = !target->per_thread && !target->threads.count;
	struct sampling_context context = {
		.cpu_wide = target->scope == SCOPE_CPUS,
		.inherit = options->sampling.inherit ? options->sampling.inherit == CHOICE_YES
						     : inherits_by_default,
		.starts_at_exec = target->scope == SCOPE_JOB && !options->schedule.starts_disabled,
		.tracking_starts_at_exec = target->scope == SCOPE_JOB,
	};

	return sampling_configure(&options->events, &options->sampling, &context, error);
}

/* On a hybrid machine each core PMU has its own CPUs, and it is enough if one is among ours. */
static int check_pmu_cpus(const struct rigging *rigging, struct error *error)
{
	hwloc_bitmap_t sampled = plan_sampled_cpus(&rigging->plan);
	const struct event_list *events = &rigging->options->events;
	int err = 0;

	vec_for_each(event, events) {
		bool is_served = !event->cpus;

		vec_for_each(sibling, events)
			if (!is_served && sibling->origin == event->origin && sibling->cpus)
				is_served = hwloc_bitmap_intersects(sibling->cpus, sampled);
		if (!is_served && !err)
			err = fail(error, EINVAL,
				   "%s counts only on CPUs %s, and the CPUs to record are %s",
				   event->name, cpus_format(event->cpus).text,
				   cpus_format(sampled).text);
	}
	hwloc_bitmap_free(sampled);
	return err;
}

static int size_rings(struct rigging *rigging, struct error *error)
{
	const struct topology *topology = &rigging->topology;
	const struct event_list *events = &rigging->options->events;
	size_t threads = MAX(rigging->ring_threads.count, 1);
	struct ring_demand demand = {
		.counts = rigging->options->target.per_thread
				  ? (struct ring_counts){ threads, 0, threads }
				  : ring_counts_of(&rigging->plan),
		.chosen_size = rigging->options->ring_size,
		.memory = topology->memory,
		.allowance = locked_allowance_here((size_t)hwloc_bitmap_weight(topology->online),
						   rigging->options->launch.local_ranks),
	};

	if (events_overwrite_any(events) && !events_overwrite_all(events)) {
		demand.counts.full *= 2;
		demand.counts.spare *= 2;
	}
	ring_demand_of_events(&demand, events);
	rigging->ring_counts = demand.counts;
	return ring_sizes_choose(&rigging->ring_sizes, &demand, error);
}

static int make_plan(struct rigging *rigging, struct error *error)
{
	const struct record_options *options = rigging->options;
	struct ring_demand demand = { 0 };
	struct plan_request request = {
		.threads = options->layout,
		.cpu_list = options->target.cpu_list,

		.tasks_share_affinity = options->target.scope == SCOPE_JOB,
	};
	int err;

	ring_demand_of_events(&demand, &options->events);
	request.bytes_per_second = demand.bytes_per_second;
	plan_free(&rigging->plan);
	err = plan_make(&rigging->plan, &rigging->topology, &request, error);
	if (!err)
		err = check_pmu_cpus(rigging, error);
	return err ? err : size_rings(rigging, error);
}

int rigging_plan(struct rigging *rigging, struct record_options *options, bool may_pretend,
		 struct error *error)
{
	int err;

	*rigging = (struct rigging){ .options = options,
				     .channels.events = &options->events,
				     .attachment.is_settled = true };
	err = topology_load(&rigging->topology, may_pretend, error);
	if (!err)
		err = target_check(&options->target, error);
	if (!err)
		err = target_open_cgroups(&options->events, error);
	if (!err)
		err = configure_events(options, error);
	if (!err && options->target.per_thread &&
	    target_list_threads(&options->target, &rigging->ring_threads))
		err = fail_memory(error);
	return err ? err : make_plan(rigging, error);
}

/* What waits in the rings is what a limit on size is passed by. */
static size_t backlog_allowed(const struct rigging *rigging)
{
	const struct record_options *options = rigging->options;
	uint64_t limit = tighter_limit(options->max_size, options->rotation.size);

	if (!limit)
		return WAKEUP_BYTES;
	return CLAMP(limit / LIMIT_PER_BACKLOG / rigging->ring_counts.full, 4 * KIB, WAKEUP_BYTES);
}

static int add_channel(struct rigging *rigging, struct channel channel)
{
	const struct record_options *options = rigging->options;

	/* A short job's binary has to be opened while it exists. */
	bool is_urgent =
		options->is_unbuffered || (channel.is_tracking && !options->build_ids.skip &&
					   !options->sampling.switch_events);

	channel.wakeup_bytes = is_urgent ? 1
					 : MIN(channel.size / 4, MAX(options->least_wakeup_bytes,
								     backlog_allowed(rigging)));
	if (channel.overwrites) /* nobody waits for it */
		channel.wakeup_bytes = channel.size;
	channel.is_down = channel.cpu >= 0 &&
			  !hwloc_bitmap_isset(rigging->topology.online, (unsigned)channel.cpu);
	return vec_add(&rigging->channels, channel);
}

/* `size` is that of a ring for samples, or 0 if there is to be none. */
static int add_channels_at(struct rigging *rigging, struct channel place, size_t size,
			   size_t tracking_size)
{
	const struct event_list *events = &rigging->options->events;
	struct channel tracking = place;
	int err = 0;

	place.size = size;
	if (size && !events_overwrite_all(events))
		err |= add_channel(rigging, place);
	place.overwrites = true;
	if (size && events_overwrite_any(events))
		err |= add_channel(rigging, place);
	tracking.size = tracking_size;
	tracking.is_tracking = true;
	return err | add_channel(rigging, tracking);
}

static int add_channels(struct rigging *rigging)
{
	const struct ring_sizes *sizes = &rigging->ring_sizes;
	int err = 0;

	if (rigging->options->target.per_thread) {
		vec_for_each(tid, &rigging->ring_threads)
			err |= add_channels_at(rigging, (struct channel){ .cpu = -1, .tid = *tid },
					       sizes->full, sizes->tracking);
		return err;
	}
	vec_for_each(writer, &rigging->plan.writers) {
		cpus_for_each(cpu, writer->tracked_cpus) {
			struct channel place = {
				.cpu = cpu, .writer = (size_t)(writer - rigging->plan.writers.items)
			};
			bool is_spare = hwloc_bitmap_isset(writer->spare_cpus, (unsigned)cpu);

			err |= add_channels_at(rigging, place,
					       hwloc_bitmap_isset(writer->cpus, (unsigned)cpu)
						       ? sizes->full
					       : is_spare ? sizes->spare
							  : 0,
					       is_spare ? sizes->spare_tracking : sizes->tracking);
		}
	}
	return err;
}

/* Whether the targets are whole processes together with all that they start. */
static bool follows_descendants(const struct rigging *rigging)
{
	const struct record_options *options = rigging->options;
	bool follows = options->target.scope == SCOPE_TASKS && !options->target.threads.count;

	vec_for_each(event, &options->events)
		follows &= event->attr.inherit || event->is_cpu_wide;
	return follows;
}

static int open_once(struct rigging *rigging, pid_t job, struct error *error)
{
	const struct target *target = &rigging->options->target;

	channels_clear(&rigging->channels);
	if (add_channels(rigging))
		return fail_memory(error);
	if (target->scope == SCOPE_TASKS && !rigging->has_family)
		return target_attach(target, &rigging->channels, follows_descendants(rigging),
				     &rigging->attachment, error);
	return channels_open(&rigging->channels, target->scope == SCOPE_JOB ? job : -1, error);
}

/* The allowance is shared with the user's other recorders, so only trying tells what is left. */
static int open_with_rings_that_fit(struct rigging *rigging, pid_t job, struct error *error)
{
	size_t planned = rigging->ring_sizes.full;
	int err;

	do
		err = open_once(rigging, job, error);
	while (err == CHANNEL_RINGS_TOO_LARGE && !rigging->options->ring_size &&
	       ring_sizes_halve(&rigging->ring_sizes, &rigging->ring_counts));
	if (!err && rigging->ring_sizes.full < planned)
		log_note("locked memory is short: rings are %s, not %s",
			 format_size(rigging->ring_sizes.full).text, format_size(planned).text);
	return err;
}

static bool descriptors_would_fit(const struct rigging *rigging, uint64_t limit)
{
	struct pids threads = { 0 };
	uint64_t needed;

	target_list_threads(&rigging->options->target, &threads);
	needed = threads.count * rigging->ring_counts.tracking * rigging->options->events.count +
		 rigging->plan.writers.count * DESCRIPTORS_PER_WRITER + DESCRIPTORS_SPARE;
	vec_free(&threads);
	return needed <= limit;
}

static bool may_watch_whole_cpus(const struct rigging *rigging)
{
	struct perf_event_attr attr = dummy_attr();
	int fd =
		sys_perf_event_open(&attr, -1, hwloc_bitmap_first(rigging->topology.online), -1, 0);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

static int open_on_whole_cpus(struct rigging *rigging, const char *reason, struct error *error)
{
	struct record_options *options = rigging->options;
	int err;

	rigging->attachment = (struct attachment){ .is_settled = true };
	rigging->has_family = true;
	channels_clear(&rigging->channels);
	err = family_open(&rigging->family, &options->target, &rigging->topology,
			  &options->events.items[0].attr, error);
	if (!err)
		err = make_plan(rigging, error);
	if (!err)
		err = open_with_rings_that_fit(rigging, 0, error);
	if (!err)
		log_note("%s: sampling whole CPUs, and keeping the targets and their descendants",
			 reason);
	return err;
}

static int open_events(struct rigging *rigging, pid_t job, struct error *error)
{
	uint64_t descriptor_limit = raise_limit(RLIMIT_NOFILE);
	bool has_other_way = follows_descendants(rigging) && may_watch_whole_cpus(rigging);
	int err = -EMFILE;

	if (!has_other_way || descriptors_would_fit(rigging, descriptor_limit))
		err = open_with_rings_that_fit(rigging, job, error);
	if (has_other_way && err == -EMFILE)
		return open_on_whole_cpus(rigging, "too many threads for 'ulimit -n'", error);
	if (has_other_way && !err && !rigging->attachment.is_settled)
		return open_on_whole_cpus(rigging, "threads keep starting", error);
	return err;
}

static int start_tracer(struct rigging *rigging, pid_t job, struct error *error)
{
	const struct record_options *options = rigging->options;
	hwloc_bitmap_t sampled = plan_sampled_cpus(&rigging->plan);
	struct tracer_setup setup = {
		.target = &options->target,
		.channels = &rigging->channels,
		.job = job,
		.inherits = options->events.items[options->events.count - 1].attr.inherit,
		.has_all_cpus = hwloc_bitmap_isincluded(rigging->topology.online, sampled),
		.threshold = options->off_cpu_threshold,
	};

	hwloc_bitmap_free(sampled);
	return tracer_start(&rigging->tracer, &setup, error);
}

int rigging_open(struct rigging *rigging, pid_t job, struct error *error)
{
	const struct target *target = &rigging->options->target;
	int err;

	if (target->per_thread && target->scope == SCOPE_JOB &&
	    vec_add(&rigging->ring_threads, job))
		return fail_memory(error);
	err = open_events(rigging, job, error);
	if (!err)
		err = channels_open_cpu_wide(&rigging->channels, error);
	if (!err && rigging->options->sampling.off_cpu)
		err = start_tracer(rigging, job, error);
	if (err)
		return err;
	fallbacks_report(&rigging->channels.fallbacks);
	if (!rigging->attachment.is_settled)
		log_warning("threads kept starting while we attached, so coverage is unproven: "
			    "some may be missed. Root or CAP_PERFMON avoids that");
	return 0;
}

void rigging_warn(const struct rigging *rigging)
{
	const struct plan *plan = &rigging->plan;

	if (!hwloc_bitmap_iszero(plan->left_out))
		log_warning("--threads leaves out CPUs %s, which are not recorded",
			    cpus_format(plan->left_out).text);
	if (!hwloc_bitmap_iszero(plan->unreachable))
		log_warning("--threads puts writers on CPUs %s, but we may run only on %s; they "
			    "stay there",
			    cpus_format(plan->unreachable).text,
			    cpus_format(rigging->topology.allowed).text);
}

void rigging_close(struct rigging *rigging)
{
	tracer_free(rigging->tracer);
	rigging->tracer = NULL;
	channels_free(&rigging->channels);
	if (rigging->has_family)
		family_close(&rigging->family);
	rigging->has_family = false;
}

void rigging_free(struct rigging *rigging)
{
	rigging_close(rigging);
	vec_free(&rigging->ring_threads);
	plan_free(&rigging->plan);
	topology_free(&rigging->topology);
}

static bool excludes_recorder(const struct record_options *options)
{
	vec_for_each(event, &options->events)
		if (event->excludes_recorder)
			return options->target.scope == SCOPE_CPUS;
	return false;
}

struct sieve_setup rigging_sieve(struct rigging *rigging)
{
	return (struct sieve_setup){
		.family = rigging->has_family ? &rigging->family : NULL,
		.events = excludes_recorder(rigging->options) ? &rigging->options->events : NULL,
		.drops_doubles = rigging->attachment.may_sample_twice,
	};
}

/* A full ring also drops records that the sieve would not have kept. Nobody counts what is
 * overwritten. */
bool rigging_counts_loss_exactly(const struct rigging *rigging)
{
	return rigging->options->events.items[0].attr.read_format & PERF_FORMAT_LOST &&
	       rigging->attachment.is_settled && !rigging->has_family &&
	       !rigging->attachment.may_sample_twice && !excludes_recorder(rigging->options) &&
	       !events_overwrite_any(&rigging->options->events);
}
