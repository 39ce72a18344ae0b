#include "read/order.h"

#define BATCH_SIZE (256 * KIB)
#define MEMORY_BASE (32 * MIB)
#define MEMORY_PER_STREAM (4 * MIB) /* a writer's promise trails by two passes of a frame or so */
#define MEMORY_MAX (1024 * MIB)

int order_start(struct order *order, struct recording *recording, struct error *error)
{
	size_t count = recording->streams.count;

	*order = (struct order){ .recording = recording };
	order->sorter.memory_limit = MIN(MEMORY_BASE + count * MEMORY_PER_STREAM, MEMORY_MAX);
	for (size_t i = 0; i < count; i++)
		if (heap_push(&order->streams,
			      (struct heap_entry){ 0, i, &recording->streams.items[i] }))
			return fail_memory(error);
	return 0;
}

static uint64_t time_of(const struct item *item)
{
	return item->fields.time == UINT64_MAX ? 0 : item->fields.time;
}

/* A round marker speaks for all files at once, and an overwritten ring does not keep to it. */
static bool rounds_hold(const struct recording *recording)
{
	vec_for_each(event, &recording->header.events)
		if (event->attr.write_backward)
			return false;
	return recording->streams.count == 1;
}

/* What a marker promises; 0 for nothing. */
static uint64_t promise_of(struct order *order, struct item *item)
{
	uint64_t promise = order->newest_at_last_round;
	struct note_mark mark;

	if (item->is_note)
		return item->note.kind == NOTE_MARK && note_take(&item->note, &mark, sizeof(mark))
			       ? mark.time
			       : 0;
	order->newest_at_last_round = order->newest_read;
	return rounds_hold(order->recording) ? promise : 0;
}

static bool is_for_us(const struct order *order, const struct item *item)
{
	if (!item->is_note)
		return item->header.type == RECORD_FINISHED_ROUND;
	return !order->keeps_notes || item->note.kind == NOTE_MARK ||
	       item->note.kind == NOTE_FEATURE_TABLE;
}

static int read_batch(struct order *order, struct error *error)
{
	struct heap_entry first = order->streams.items[0];
	struct item item;

	if (order->tick)
		order->tick(order->context);
	for (size_t size = 0; size < BATCH_SIZE; size += item.header.size) {
		int result = recording_next(order->recording, first.item, &item, error);

		if (result == 0)
			heap_pop(&order->streams);
		if (result <= 0)
			return result;
		if (is_for_us(order, &item)) {
			uint64_t promise = promise_of(order, &item);

			if (promise <= first.time)
				continue;
			heap_move_first(&order->streams, promise, first.tie);
			break;
		}
		order->newest_read = MAX(order->newest_read, time_of(&item));
		result = sorter_add(&order->sorter, time_of(&item), item.bytes, error);
		if (result)
			return result;
	}
	return 0;
}

int order_next(struct order *order, struct item *item, struct error *error)
{
	for (;;) {
		uint64_t horizon = order->streams.count ? order->streams.items[0].time : UINT64_MAX;
		int result = sorter_take(&order->sorter, horizon, &item->bytes, error);

		if (result > 0)
			break;
		if (result == 0 && order->streams.count)
			result = read_batch(order, error);
		else if (result == 0)
			return 0;
		if (result)
			return result;
	}
	recording_decode(order->recording, item); /* it passed when it was read */
	item->fields.time = time_of(item);
	order->given++;
	order->late_records += item->fields.time && item->fields.time < order->newest_given;
	order->newest_given = MAX(order->newest_given, item->fields.time);
	return 1;
}

double order_progress(const struct order *order)
{
	uint64_t read = 0;

	vec_for_each(stream, &order->recording->streams)
		read += stream->is_pipe ? 0 : stream->record_offset;
	if (!read || !order->sorter.added)
		return 0;
	return (double)read / (double)recording_size(order->recording) *
	       (1 + (double)order->given / (double)order->sorter.added) / 2;
}

void order_free(struct order *order)
{
	vec_free(&order->streams);
	sorter_free(&order->sorter);
}
