/* Building and taking apart byte strings. Failure sticks, so callers check once, at the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

/* All zeros is an empty buffer. */
struct buffer {
	uint8_t *bytes;
	size_t size;
	size_t capacity;
	bool failed; /* memory ran out, and the contents are incomplete */
};

/* Room for `size` more bytes at bytes + size, or NULL. The caller adds to `size` what it used. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_put(struct buffer *buffer, const void *bytes, size_t size);
void buffer_put_zeros(struct buffer *buffer, size_t size);
void buffer_put_u16(struct buffer *buffer, uint16_t value);
void buffer_put_u32(struct buffer *buffer, uint32_t value);
void buffer_put_u64(struct buffer *buffer, uint64_t value);
/* With its NUL. */
void buffer_put_text(struct buffer *buffer, const char *text);
void buffer_put_buffer(struct buffer *buffer, const struct buffer *other);
/* Overwrites bytes that were put earlier. */
void buffer_patch(struct buffer *buffer, size_t offset, const void *bytes, size_t size);
void buffer_free(struct buffer *buffer);

/* Reads untrusted bytes. Past the end it yields NULL and zeros. */
struct cursor {
	const uint8_t *at;
	size_t left;
	bool overran;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ .at = bytes, .left = size };
}

static inline const void *cursor_take(struct cursor *cursor, uint64_t size)
{
	const uint8_t *taken = cursor->at;

	if (!taken || cursor->overran || size > cursor->left) {
		cursor->overran = true;
		return NULL;
	}
	cursor->at += size;
	cursor->left -= size;
	return taken;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	const void *at = cursor_take(cursor, sizeof(uint32_t));

	return at ? load_u32(at) : 0;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	const void *at = cursor_take(cursor, sizeof(uint64_t));

	return at ? load_u64(at) : 0;
}

/* A NUL-ended string; "" if it has no end. */
const char *cursor_text(struct cursor *cursor);
