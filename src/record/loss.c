#include "record/loss.h"

static enum loss_cause ring_loss_cause(const struct lane *lane)
{
	if (lane->channel->is_tracking)
		return LOSS_SIDE_BAND;
	return lane->has_overflowed ? LOSS_RING_FULL : LOSS_DROPPED;
}

void loss_notice(struct lane *lane, struct source *source, const uint8_t *record)
{
	struct cursor body = record_body(record);

	lane->may_have_loss = true;
	if (record_header(record).type == PERF_RECORD_LOST_SAMPLES) {
		source->unreported[LOSS_DROPPED] += cursor_u64(&body);
		return;
	}
	lane->has_overflowed = true;
	cursor_u64(&body);
	/* This count is the whole ring's, under the id of whichever event wrote next. */
	if (!(source->layout->read_format & PERF_FORMAT_LOST))
		source->unreported[ring_loss_cause(lane)] += cursor_u64(&body);
}

/* The only record that perf's "Total Lost Samples" counts. With time 0 it needs no place in the
 * order. */
static size_t write_lost_samples(uint8_t *to, const struct sample_layout *layout, int cpu,
				 const struct note_loss *loss)
{
	struct perf_event_header header = {
		.type = PERF_RECORD_LOST_SAMPLES,
		.size = (uint16_t)(sizeof(header) + sizeof(loss->count) + layout->trailer_size),
	};
	uint8_t *end = to + header.size;

	memset(to, 0, header.size);
	memcpy(to, &header, sizeof(header));
	store_u64(to + sizeof(header), loss->count);
	store_u64(end - layout->trailer.id, loss->id);
	if (layout->trailer.cpu)
		memcpy(end - layout->trailer.cpu, &(int32_t){ MAX(cpu, 0) }, sizeof(int32_t));
	return header.size;
}

size_t loss_write(uint8_t *to, const struct sample_layout *layout, int cpu,
		  const struct note_loss *loss)
{
	size_t size = note_write(to, NOTE_LOSS, loss, sizeof(*loss));

	return size + (loss->cause == LOSS_SIDE_BAND
			       ? 0
			       : write_lost_samples(to + size, layout, cpu, loss));
}

static bool report_source(struct lane *lane, struct source *source, struct spool *spool,
			  struct tally *tally)
{
	for (size_t cause = 0; cause < LOSS_CAUSE_COUNT; cause++) {
		struct note_loss loss = { source->id, lane->newest, source->unreported[cause],
					  cause };

		if (!loss.count)
			continue;
		if (!spool_make_room(spool, LOSS_RECORDS_SIZE_MAX))
			return false;
		spool->at += loss_write(spool->at, source->layout, lane->channel->cpu, &loss);
		tally_loss(tally, source->counts, &loss);
		source->unreported[cause] = 0;
	}
	return true;
}

bool loss_report(struct lane *lane, struct spool *spool, struct tally *tally)
{
	for (struct source *source = lane->sources; source < lane->sources + lane->source_count;
	     source++) {
		uint64_t lost;

		if (descriptor_read_lost(source->descriptor, source->layout->read_format, &lost)) {
			if (lost != source->kernel_lost)
				lane_look(lane);
			source->unreported[ring_loss_cause(lane)] += lost - source->kernel_lost;
			source->kernel_lost = lost;
		}
		if (!report_source(lane, source, spool, tally))
			return false;
	}
	lane->may_have_loss = lane->has_overflowed = false;
	return true;
}
