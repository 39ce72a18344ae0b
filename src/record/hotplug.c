#include "base/file.h"
#include "base/log.h"
#include "record/session.h"

#define DEVICE_EVENTS_FILE "/sys/kernel/uevent_seqnum"
#define LOOKS_PER_EVENT 3 /* a cpuset gets its CPU back a little later */

static uint64_t read_pulse(const struct session *session, const struct watched_cpu *cpu)
{
	return descriptor_read_pulse(channel_find_pulse(&session->rigging.channels, cpu->channel));
}

static void note_on(struct session *session, struct watched_cpu *cpu)
{
	cpu->on_since = timekeeper_now(&session->timekeeper) -
			(cpu->channel->is_down ? 0 : read_pulse(session, cpu));
}

void hotplug_prepare(struct hotplug *hotplug)
{
	file_read_number(AT_FDCWD, DEVICE_EVENTS_FILE, &hotplug->device_events);
}

int hotplug_start(struct session *session)
{
	struct hotplug *hotplug = &session->hotplug;
	int last_cpu = -1;

	vec_for_each(channel, &session->rigging.channels) {
		if (channel->cpu == last_cpu ||
		    !channel_find_pulse(&session->rigging.channels, channel))
			continue;
		last_cpu = channel->cpu;
		if (vec_add(&hotplug->cpus, (struct watched_cpu){ channel }))
			return -ENOMEM;
		note_on(session, &hotplug->cpus.items[hotplug->cpus.count - 1]);
	}
	return 0;
}

static void mark_down(struct channel_set *set, int cpu, bool is_down)
{
	vec_for_each(channel, set)
		if (channel->cpu == cpu)
			channel->is_down = is_down;
}

/* Until the writer knows a new id, the descriptor stays off. */
static int reopen_channel(struct session *session, struct channel_set *set, struct channel *channel,
			  struct error *error)
{
	vec_for_each(descriptor, &channel->descriptors) {
		struct message message = { .kind = MESSAGE_RENEW, .renewal.channel = channel };
		int err;

		if (descriptor->tid >= 0)
			continue;
		descriptor_read_lost(descriptor->fd, descriptor->kernel_id,
				     set->events->items[descriptor->event].attr.read_format,
				     &message.renewal.kernel_lost);
		err = channel_reopen(set, channel, descriptor, error);
		if (err)
			return err;
		message.renewal.alias = (struct alias){ descriptor->kernel_id, descriptor->id,
							descriptor->earlier_count };
		if (set == &session->rigging.channels)
			crew_tell(&session->crew, channel->writer, message);
	}
	return 0;
}

/* `is_on` is by event, or NULL for all. */
static void enable_channel(const struct channel_set *set, const struct channel *channel,
			   const bool *is_on)
{
	vec_for_each(descriptor, &channel->descriptors) {
		const struct event *event = &set->events->items[descriptor->event];

		if (descriptor->tid < 0 && event->leader == descriptor->event &&
		    (!is_on || event->is_tracking || event->is_cpu_wide ||
		     is_on[descriptor->event]))
			descriptor_enable(descriptor, true);
	}
}

static int revive_set(struct session *session, struct channel_set *set, int cpu, const bool *is_on,
		      struct error *error)
{
	int err = 0;

	mark_down(set, cpu, false);
	vec_for_each(channel, set)
		if (channel->cpu == cpu && !err)
			err = reopen_channel(session, set, channel, error);
	mark_down(set, cpu, err);
	crew_catch_up(&session->crew);
	/* Backward, so that the side band is on before the samples. */
	for (size_t i = set->count; i-- && !err;)
		if (set->items[i].cpu == cpu)
			enable_channel(set, &set->items[i], is_on);
	return err;
}

static void revive(struct session *session, struct watched_cpu *cpu)
{
	struct rigging *rigging = &session->rigging;
	int number = cpu->channel->cpu, err = 0;
	struct error error;

	gaps_begin(session, GAP_CPU_OFFLINE, number,
		   MAX(cpu->on_since, session->rotation.cut_time));
	if (rigging->has_family)
		err = revive_set(session, &rigging->family.channels, number, NULL, &error);
	if (!err)
		err = revive_set(session, &session->trigger.channels, number, NULL, &error);
	if (!err)
		err = revive_set(session, &rigging->channels, number, session->gaps.is_on, &error);
	if (err && err != -ENODEV && !cpu->has_complained)
		log_warning("CPU %d is online, and is not recorded: %s", number, error.text);
	cpu->has_complained = err && err != -ENODEV;
	if (err) {
		session->hotplug.looks_left = LOOKS_PER_EVENT;
		return;
	}
	tracer_reconnect(rigging->tracer, &rigging->channels);
	gaps_end(session, GAP_CPU_OFFLINE, number);
	note_on(session, cpu);
	session->history.journal.registry.is_incomplete = true; /* tasks have run there unseen */
	log_note("CPU %d is online, and is recorded", number);
}

/* A quick off and on does not show in the list of online CPUs, but the pulse has stopped. */
static void look_at_cpu(struct session *session, struct watched_cpu *cpu,
			hwloc_const_bitmap_t online)
{
	int number = cpu->channel->cpu;
	uint64_t pulse = cpu->channel->is_down ? 0 : read_pulse(session, cpu);

	if (!cpu->channel->is_down && pulse == read_pulse(session, cpu)) {
		mark_down(&session->rigging.channels, number, true);
		gaps_begin(session, GAP_CPU_OFFLINE, number, cpu->on_since + pulse);
		log_note("CPU %d has gone offline", number);
	}
	if (cpu->channel->is_down && hwloc_bitmap_isset(online, (unsigned)number))
		revive(session, cpu);
}

static void warn_of_strangers(struct session *session, hwloc_bitmap_t online)
{
	hwloc_bitmap_andnot(online, online, session->rigging.topology.present);
	if (hwloc_bitmap_iszero(online) || session->hotplug.has_seen_stranger)
		return;
	log_warning("CPUs %s were added to the machine, and are not recorded",
		    cpus_format(online).text);
	session->hotplug.has_seen_stranger = true;
}

void hotplug_tend(struct session *session)
{
	struct hotplug *hotplug = &session->hotplug;
	long long known = hotplug->device_events;
	hwloc_bitmap_t online;

	/* Reading a pulse interrupts its CPU, so that waits for a sign. */
	if (file_read_number(AT_FDCWD, DEVICE_EVENTS_FILE, &hotplug->device_events) == 0 &&
	    hotplug->device_events != known)
		hotplug->looks_left = LOOKS_PER_EVENT;
	if (!hotplug->looks_left)
		return;
	hotplug->looks_left--;
	online = cpus_new();
	if (cpus_read(AT_FDCWD, "/sys/devices/system/cpu/online", online) == 0) {
		vec_for_each(cpu, &hotplug->cpus)
			look_at_cpu(session, cpu, online);
		warn_of_strangers(session, online);
		crew_restore_affinities(&session->crew);
	}
	hwloc_bitmap_free(online);
}

void hotplug_free(struct hotplug *hotplug)
{
	vec_free(&hotplug->cpus);
}
