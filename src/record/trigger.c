#include "record/trigger.h"

#include <sys/epoll.h>
#include <unistd.h>

#include "base/file.h"

#define PID_OFFSET 8
#define TIME_OFFSET 16

static void configure(struct event_list *events, const struct perf_event_attr *tracking)
{
	vec_for_each(event, events) {
		struct perf_event_attr *attr = &event->attr;

		event->leader = (size_t)(event - events->items);
		attr->sample_period = MAX(event->wishes.period, 1);
		attr->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
		attr->disabled = 1;
		attr->enable_on_exec = tracking->enable_on_exec;
		attr->inherit = tracking->inherit;
		attr->use_clockid = tracking->use_clockid;
		attr->clockid = tracking->clockid;
	}
}

/* One wherever samples are taken. */
static int add_channels(struct trigger *trigger, const struct channel_set *recorded)
{
	vec_for_each(channel, recorded) {
		const struct channel *last =
			trigger->channels.count
				? &trigger->channels.items[trigger->channels.count - 1]
				: NULL;
		struct channel own = { .cpu = channel->cpu,
				       .tid = channel->tid,
				       .is_down = channel->is_down,
				       .size = (size_t)getpagesize(),
				       .wakeup_bytes = 1 };
		bool is_repeated = last && last->cpu == own.cpu && last->tid == own.tid;

		if (!channel->is_tracking && !is_repeated && vec_add(&trigger->channels, own))
			return -ENOMEM;
	}
	return 0;
}

static int watch_channels(struct trigger *trigger, struct error *error)
{
	vec_for_each(channel, &trigger->channels)
		if (channel->page &&
		    epoll_ctl(trigger->epoll_fd, EPOLL_CTL_ADD, channel->descriptors.items[0].fd,
			      &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
			return fail_errno(error, "cannot watch it");
	return 0;
}

static int open_channels(struct trigger *trigger, struct rigging *rigging, pid_t job,
			 struct error *error)
{
	if (trigger->epoll_fd < 0)
		return fail_errno(error, "cannot watch it");
	if (add_channels(trigger, &rigging->channels))
		return fail_memory(error);
	return rigging_open_beside(rigging, &trigger->channels, job, error);
}

int trigger_open(struct trigger *trigger, struct rigging *rigging, pid_t job, struct error *error)
{
	struct record_options *options = rigging->options;
	int err;

	if (!options->rotation.triggers.count)
		return 0;
	*trigger = (struct trigger){ .channels.events = &options->rotation.triggers,
				     .epoll_fd = epoll_create1(EPOLL_CLOEXEC) };
	configure(&options->rotation.triggers, &events_tracking(&options->events)->attr);
	err = open_channels(trigger, rigging, job, error);
	if (!err)
		err = watch_channels(trigger, error);
	if (err)
		error_prefix(error, "--switch-output-event");
	return err;
}

int trigger_fd(const struct trigger *trigger)
{
	return trigger->channels.events ? trigger->epoll_fd : -1;
}

/* Our own work on a piece must not ask for the next. */
static bool counts(const struct ring *ring, const struct rigging *rigging)
{
	uint32_t pid = load_u32(ring_at(ring, PID_OFFSET));

	return record_header(ring_at(ring, 0)).type == PERF_RECORD_SAMPLE &&
	       pid != (uint32_t)getpid() &&
	       (!rigging->has_family ||
		family_has(&rigging->family, pid, load_u64(ring_at(ring, TIME_OFFSET))));
}

bool trigger_has_fired(struct trigger *trigger, struct rigging *rigging)
{
	struct epoll_event events[64];
	bool has_fired = false;

	epoll_wait(trigger->epoll_fd, events, ARRAY_SIZE(events), 0);
	if (rigging->has_family)
		family_catch_up(&rigging->family);
	vec_for_each(channel, &trigger->channels) {
		struct ring ring;

		if (!channel->page)
			continue;
		ring = ring_over(channel->page);
		for (ring_look(&ring); ring_backlog(&ring);
		     ring_consume(&ring, record_header(ring_at(&ring, 0)).size))
			has_fired |= counts(&ring, rigging);
	}
	return has_fired;
}

void trigger_close(struct trigger *trigger)
{
	if (trigger->channels.events)
		file_close(&trigger->epoll_fd);
	channels_free(&trigger->channels);
	*trigger = (struct trigger){ 0 };
}
