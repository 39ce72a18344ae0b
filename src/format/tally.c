#include "format/tally.h"

#include "base/clock.h"

#define NARROWEST_SLOT (125 * MILLISECOND)

void counts_add(struct counts *sum, const struct counts *counts)
{
	sum->samples += counts->samples;
	sum->sample_bytes += counts->sample_bytes;
	sum->stack_dumps += counts->stack_dumps;
	sum->full_stack_dumps += counts->full_stack_dumps;
	sum->throttles += counts->throttles;
	for (size_t cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
		sum->lost[cause] += counts->lost[cause];
}

uint64_t counts_lost(const struct counts *counts)
{
	return counts->lost[LOSS_RING_FULL] + counts->lost[LOSS_SHED] + counts->lost[LOSS_DROPPED];
}

uint64_t timeline_slot_width(const struct timeline *timeline)
{
	return NARROWEST_SLOT << timeline->doublings;
}

static void slot_add(struct timeline_slot *sum, struct timeline_slot slot)
{
	sum->lost += slot.lost;
	sum->throttles += slot.throttles;
}

/* Lays the slots out again from number `first` on, each `2^doublings` times as wide. */
static void timeline_rebase(struct timeline *timeline, uint64_t first, unsigned doublings)
{
	struct timeline old = *timeline;

	memset(timeline->slots, 0, sizeof(timeline->slots));
	for (uint64_t number = old.first; old.in_use && number <= old.last; number++)
		slot_add(&timeline->slots[(number >> doublings) - first],
			 old.slots[number - old.first]);
	timeline->doublings += doublings;
	timeline->first = first;
	timeline->last >>= doublings;
}

/* Slots start at multiples of their width, so the result is the same in any order of adding. */
static void timeline_add(struct timeline *timeline, uint64_t time, struct timeline_slot slot)
{
	uint64_t number = time / timeline_slot_width(timeline);
	uint64_t first = timeline->in_use ? MIN(timeline->first, number) : number;
	uint64_t last = MAX(timeline->last, number);
	unsigned doublings = 0;

	while ((last >> doublings) - (first >> doublings) >= TIMELINE_SLOTS)
		doublings++;
	if (doublings || first != timeline->first)
		timeline_rebase(timeline, first >> doublings, doublings);
	timeline->in_use = true;
	timeline->last = last >> doublings;
	slot_add(&timeline->slots[(number >> doublings) - timeline->first], slot);
}

static void timeline_merge(struct timeline *sum, const struct timeline *timeline)
{
	if (!timeline->in_use)
		return;
	if (sum->doublings < timeline->doublings) {
		unsigned doublings = timeline->doublings - sum->doublings;

		timeline_rebase(sum, sum->first >> doublings, doublings);
	}
	for (uint64_t number = timeline->first; number <= timeline->last; number++)
		timeline_add(sum, number * timeline_slot_width(timeline),
			     timeline->slots[number - timeline->first]);
}

struct counts *tally_counts(struct tally *tally, uint32_t event, int32_t cpu)
{
	uint64_t key = (uint64_t)event << 32 | (uint32_t)cpu;
	size_t place = map_get(&tally->row_places, key);

	if (place == MAP_ABSENT) {
		struct tally_row row = { .event = event, .cpu = cpu };

		place = tally->rows.count;
		if (vec_add(&tally->rows, row) || map_set(&tally->row_places, key, place))
			return NULL;
	}
	return &tally->rows.items[place].counts;
}

void tally_sample_times(struct tally *tally, uint64_t first, uint64_t last)
{
	if (first && (!tally->first_sample_time || first < tally->first_sample_time))
		tally->first_sample_time = first;
	tally->last_sample_time = MAX(tally->last_sample_time, last);
}

void tally_loss(struct tally *tally, struct counts *counts, const struct note_loss *loss)
{
	counts->lost[loss->cause] += loss->count;
	if (loss->cause != LOSS_SIDE_BAND && loss->time)
		timeline_add(&tally->timeline, loss->time,
			     (struct timeline_slot){ .lost = loss->count });
}

void tally_throttle(struct tally *tally, struct counts *counts, uint64_t time)
{
	counts->throttles++;
	timeline_add(&tally->timeline, time, (struct timeline_slot){ .throttles = 1 });
}

int tally_merge(struct tally *sum, const struct tally *tally)
{
	vec_for_each(row, &tally->rows) {
		struct counts *counts = tally_counts(sum, row->event, row->cpu);

		if (!counts)
			return -ENOMEM;
		counts_add(counts, &row->counts);
	}
	timeline_merge(&sum->timeline, &tally->timeline);
	tally_sample_times(sum, tally->first_sample_time, tally->last_sample_time);
	return 0;
}

void tally_reset(struct tally *tally)
{
	vec_for_each(row, &tally->rows)
		row->counts = (struct counts){ 0 };
	tally->timeline = (struct timeline){ 0 };
	tally->first_sample_time = tally->last_sample_time = 0;
}

struct counts tally_total(const struct tally *tally)
{
	struct counts total = { 0 };

	vec_for_each(row, &tally->rows)
		counts_add(&total, &row->counts);
	return total;
}

void tally_free(struct tally *tally)
{
	vec_free(&tally->rows);
	map_free(&tally->row_places);
	*tally = (struct tally){ 0 };
}
