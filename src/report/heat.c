#include "report/heat.h"

#include "base/macros.h"

#define NARROWEST_SHIFT 20 /* about a millisecond */
#define ROWS_MAX 8192 /* further numbers share the row for the unknown */

struct heat_row *heat_row(struct heat *heat, int number)
{
	size_t place = map_get(&heat->places, (uint64_t)number);
	struct heat_row *row;

	if (place == MAP_ABSENT && heat->rows.count >= ROWS_MAX) {
		number = -1;
		place = map_get(&heat->places, (uint64_t)number);
	}
	if (place != MAP_ABSENT)
		return &heat->rows.items[place];
	row = vec_push(&heat->rows);
	if (!row || map_set(&heat->places, (uint64_t)number, heat->rows.count - 1))
		return NULL;
	row->number = number;
	row->writer = row->node = -1;
	return row;
}

/* Lays the columns out again from number `first` on, each 2^doublings times as wide. */
static void rebase(struct heat *heat, uint64_t first, unsigned doublings)
{
	vec_for_each(row, &heat->rows) {
		for (size_t kind = 0; kind < HEAT_KINDS; kind++) {
			uint64_t cells[HEAT_COLUMNS] = { 0 };

			for (uint64_t column = heat->first; column <= heat->last; column++)
				cells[(column >> doublings) - first] +=
					row->cells[kind][column - heat->first];
			memcpy(row->cells[kind], cells, sizeof(cells));
		}
	}
	heat->shift += doublings;
	heat->first = first;
}

static void make_room(struct heat *heat, uint64_t time)
{
	uint64_t first, last;
	unsigned doublings = 0;

	if (!heat->is_in_use) {
		heat->shift = NARROWEST_SHIFT;
		heat->first = heat->last = time >> heat->shift;
		heat->is_in_use = true;
	}
	first = MIN(heat->first, time >> heat->shift);
	last = MAX(heat->last, time >> heat->shift);
	while ((last >> doublings) - (first >> doublings) >= HEAT_COLUMNS)
		doublings++;
	if (doublings || first != heat->first)
		rebase(heat, first >> doublings, doublings);
	heat->last = last >> doublings;
}

int heat_add(struct heat *heat, int number, enum heat_kind kind, uint64_t time, uint64_t count)
{
	struct heat_row *row = heat_row(heat, number);

	if (!row)
		return -ENOMEM;
	make_room(heat, time);
	row->cells[kind][(time >> heat->shift) - heat->first] += count;
	return 0;
}

static int compare_rows(const void *a, const void *b)
{
	const struct heat_row *first = a, *second = b;

	if (first->node != second->node)
		return first->node > second->node ? 1 : -1;
	if (first->writer != second->writer)
		return first->writer > second->writer ? 1 : -1;
	return (first->number > second->number) - (first->number < second->number);
}

void heat_sort(struct heat *heat)
{
	if (heat->rows.count)
		qsort(heat->rows.items, heat->rows.count, sizeof(struct heat_row), compare_rows);
	map_free(&heat->places);
}

void heat_free(struct heat *heat)
{
	vec_free(&heat->rows);
	vec_free(&heat->gaps);
	map_free(&heat->places);
}
