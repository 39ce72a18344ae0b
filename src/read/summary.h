/* What a recording holds and what it lost: counted by the recorder, or again from its records. */
#pragma once

#include "format/tally.h"
#include "read/recording.h"

struct summary {
	const struct header *header; /* these two are borrowed */
	const struct story *story;
	enum recording_form form;
	uint64_t bytes;
	struct tally tally;
	struct strings damage; /* none in a complete recording */
};

/* Reads a freshly opened recording to its end, in no order. summary_free() is needed either way. */
int summary_scan(struct summary *summary, struct recording *recording, struct error *error);
void summary_free(struct summary *summary);

/* Samples that happened and are not in the recording, for any cause. */
uint64_t summary_lost(const struct summary *summary);
/* From the first to the last sample, if the recording does not say. */
uint64_t summary_duration(const struct summary *summary);
/* False if samples may be missing that were not counted, or counted that are not missing. */
bool summary_loss_is_exact(const struct summary *summary);
