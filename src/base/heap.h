/* A priority queue for merging by time. All zeros is an empty one. */
#pragma once

#include <stdint.h>

#include "base/vec.h"

struct heap_entry {
	uint64_t time;
	uint64_t tie; /* orders equal times */
	void *item;
};

struct heap {
	struct heap_entry *items; /* items[0] is the earliest */
	size_t count;
	size_t capacity;
};

/* 0 or -ENOMEM. It allocates only to pass the largest count that the heap has had. */
int heap_push(struct heap *heap, struct heap_entry entry);
void heap_pop(struct heap *heap);
/* Gives the earliest entry a new place in the order. */
void heap_move_first(struct heap *heap, uint64_t time, uint64_t tie);
