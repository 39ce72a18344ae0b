/* Counting what did not reach the recording, and saying so inside it. */
#pragma once

#include "record/lane.h"
#include "record/spool.h"

#define LOSS_RECORDS_SIZE_MAX (NOTE_SIZE(struct note_loss) + 8 * sizeof(uint64_t))

/* Our note, and perf's record. Returns their size. */
size_t loss_write(uint8_t *to, const struct sample_layout *layout, int cpu,
		  const struct note_loss *loss);

/* Takes in the kernel's LOST and LOST_SAMPLES records. */
void loss_notice(struct lane *lane, struct source *source, const uint8_t *record);
/*
 * Asks the kernel for the lane's totals, and writes what is new. Only this finds a loss that no
 * record has followed yet. False if the spool had no room; the counts then wait for the next call.
 */
bool loss_report(struct lane *lane, struct spool *spool, struct tally *tally);
