#include "base/heap.h"

#include <stdbool.h>

static bool precedes(const struct heap_entry *a, const struct heap_entry *b)
{
	return a->time != b->time ? a->time < b->time : a->tie < b->tie;
}

static void sink_from_top(struct heap *heap, struct heap_entry entry)
{
	size_t at = 0;

	for (size_t child = 1; child < heap->count; child = 2 * at + 1) {
		if (child + 1 < heap->count &&
		    precedes(&heap->items[child + 1], &heap->items[child]))
			child++;
		if (!precedes(&heap->items[child], &entry))
			break;
		heap->items[at] = heap->items[child];
		at = child;
	}
	heap->items[at] = entry;
}

int heap_push(struct heap *heap, struct heap_entry entry)
{
	size_t at = heap->count;

	if (!vec_push(heap))
		return -ENOMEM;
	for (; at && precedes(&entry, &heap->items[(at - 1) / 2]); at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = entry;
	return 0;
}

void heap_pop(struct heap *heap)
{
	if (--heap->count)
		sink_from_top(heap, heap->items[heap->count]);
}

void heap_move_first(struct heap *heap, uint64_t time, uint64_t tie)
{
	sink_from_top(heap, (struct heap_entry){ time, tie, heap->items[0].item });
}
