/* The coordinator's end of all writers and flushers. */
#pragma once

#include "plan/plan.h"
#include "writer/writer.h"

struct crew_setup {
	const struct plan *plan;
	const struct channel_set *channels;
	const struct header *header;
	struct binaries *binaries;
	struct sieve_setup sieve;
	struct sink *sinks; /* one for each writer, or one for all */
	bool is_funnelled;
	bool omits_rounds;
	int level;
	int priority;
	bool is_unbuffered;
	uint64_t memory;
};

struct crew_member {
	int message_fd;
	bool is_running;
	bool owes_progress;
	struct progress progress;
	struct writer writer;
};

struct crew {
	struct crew_member *members;
	size_t member_count;
	struct flusher *flushers;
	size_t flusher_count;
	int ack_fds[2];
	size_t starting, writers_running, flushers_running, reports_owed;
	bool is_stopping;
	bool saw_program; /* the caller clears it */
	const struct sink *failed_sink; /* the first */
};

/* Returns when every writer is draining. crew_free() is needed whatever it returns. */
int crew_start_writers(struct crew *crew, const struct crew_setup *setup, struct error *error);
/* Until this the sinks are the caller's, and what the writers produce waits in their pools. */
int crew_start_flushers(struct crew *crew, struct error *error);

/* Call crew_listen() when this is readable. */
static inline int crew_fd(const struct crew *crew)
{
	return crew->ack_fds[0];
}

void crew_listen(struct crew *crew);
void crew_flush(struct crew *crew);
/* crew_progress() is fresh once reports_owed is 0 again. */
void crew_ask_for_progress(struct crew *crew);
struct progress crew_progress(const struct crew *crew);
/* Waits for each writer to look at its rings, and gives the time of the newest record in any. */
uint64_t crew_newest_time(struct crew *crew);

/* Go on listening until crew_has_stopped(); then the writers and sinks are the caller's. */
void crew_stop(struct crew *crew);
bool crew_has_stopped(const struct crew *crew);
void crew_free(struct crew *crew);
