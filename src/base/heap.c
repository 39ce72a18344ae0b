#include "base/heap.h"

int heap_push(struct heap *heap, struct heap_entry entry)
{
	size_t at = heap->count;

	if (!vec_push(heap))
		return -ENOMEM;
	for (; at && !heap_entry_precedes(&heap->items[(at - 1) / 2], entry.time, entry.tie);
	     at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = entry;
	return 0;
}

void heap_pop(struct heap *heap)
{
	struct heap_entry last = heap->items[--heap->count];

	heap->items[0].item = last.item;
	heap_move_first(heap, last.time, last.tie);
}
