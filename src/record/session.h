/* The coordinator: one recording from start to end, and the job until it has ended. */
#pragma once

#include "collect/collector.h"
#include "read/summary.h"
#include "record/census.h"
#include "record/chronicle.h"
#include "record/signals.h"

struct session {
	struct record_options *options;
	struct job job;
	struct signals signals;
	struct rigging rigging;
	struct output output;
	struct header header;
	struct story story;
	struct collector *collector;
	struct programs programs;
	struct crew crew;

	uint64_t started_at, stopped_at;
	unsigned requests; /* all that signals have asked for */
	bool has_orphans; /* descendants of the job outlived it */
	bool reader_has_left; /* the pipe was closed, which is no failure */
	bool has_fallen_short; /* of what was asked, which was said, and the recording is whole */
	bool has_failed;
	struct error failure; /* the first since the start; it was reported when it happened */
	struct summary summary;
};

/* A failure here leaves no recording and no job. session_close() is needed either way. */
int session_start(struct session *session, struct record_options *options, struct error *error);
/* Records until there is a reason to stop, finishes the recording and fills in the summary. */
void session_record(struct session *session);
/* The job may outlive the recording. Signals are still forwarded. */
void session_wait_for_job(struct session *session);
void session_close(struct session *session);

/* Between session.c and its two parts, watch.c and finish.c. */
void session_fail(struct session *session, const struct error *error);
void session_enable_samples(struct session *session, bool enable);
/* `elders` is NULL at the end of the recording. */
int session_take_census(struct session *session, const struct pids *elders, struct error *error);
bool session_follows_programs(const struct session *session);
void session_watch(struct session *session);
void session_finish(struct session *session);
