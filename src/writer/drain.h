/* The hot path: from a writer's rings to its spool, looking at each record once. */
#pragma once

#include "base/heap.h"
#include "collect/binaries.h"
#include "writer/lane.h"
#include "writer/sieve.h"
#include "writer/spool.h"

struct drain_setup {
	const struct channel_set *channels; /* it serves those that name its writer */
	const struct header *header;
	struct binaries *binaries; /* NULL if no build ids are gathered */
	struct sieve_setup sieve;
	struct spool_setup spool;
};

struct drain {
	VEC(struct lane) lanes;
	struct heap waiting; /* lanes with a backlog, by their oldest record */
	uint64_t known_time; /* has passed on the events' clock */
	uint64_t next_loss_report;
	bool saw_program; /* a BPF program was loaded or unloaded; the caller clears it */
	uint8_t *scratch;
	struct binaries *binaries;
	struct tally tally;
	struct sieve sieve;
	struct spool spool;
};

/* drain_free() is needed whatever this returns. */
int drain_init(struct drain *drain, const struct drain_setup *setup);
void drain_free(struct drain *drain);

enum drain_state {
	DRAIN_CAUGHT_UP,
	DRAIN_BEHIND, /* pass again at once */
	DRAIN_WAITS_FOR_DISK, /* pass again soon */
};

/* Takes a bounded amount from the rings, oldest first. */
enum drain_state drain_pass(struct drain *drain, uint64_t now);
/* Sends on what has been taken. Unless it is urgent, the last of it may wait for the next call. */
void drain_flush(struct drain *drain, uint64_t now, bool is_urgent);
/* Takes all that is left and counts the last losses, waiting for the disk if it must. */
void drain_finish(struct drain *drain);
