#include "base/buffer.h"

#include <stdlib.h>

#include "base/macros.h"

uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
	if (buffer->failed)
		return NULL;
	if (!buffer->bytes || size > buffer->capacity - buffer->size) {
		size_t capacity = MAX(MAX(2 * buffer->capacity, buffer->size + size), 256);
		uint8_t *bytes = realloc(buffer->bytes, capacity);

		if (!bytes) {
			buffer->failed = true;
			return NULL;
		}
		buffer->bytes = bytes;
		buffer->capacity = capacity;
	}
	return buffer->bytes + buffer->size;
}

void buffer_put(struct buffer *buffer, const void *bytes, size_t size)
{
	uint8_t *room = size ? buffer_reserve(buffer, size) : NULL;

	if (room) {
		memcpy(room, bytes, size);
		buffer->size += size;
	}
}

void buffer_put_zeros(struct buffer *buffer, size_t size)
{
	uint8_t *room = buffer_reserve(buffer, size);

	if (room) {
		memset(room, 0, size);
		buffer->size += size;
	}
}

void buffer_put_u16(struct buffer *buffer, uint16_t value)
{
	buffer_put(buffer, &value, sizeof(value));
}

void buffer_put_u32(struct buffer *buffer, uint32_t value)
{
	buffer_put(buffer, &value, sizeof(value));
}

void buffer_put_u64(struct buffer *buffer, uint64_t value)
{
	buffer_put(buffer, &value, sizeof(value));
}

void buffer_put_text(struct buffer *buffer, const char *text)
{
	buffer_put(buffer, text, strlen(text) + 1);
}

void buffer_put_buffer(struct buffer *buffer, const struct buffer *other)
{
	buffer->failed |= other->failed;
	buffer_put(buffer, other->bytes, other->size);
}

void buffer_patch(struct buffer *buffer, size_t offset, const void *bytes, size_t size)
{
	if (!buffer->failed)
		memcpy(buffer->bytes + offset, bytes, size);
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct buffer){ 0 };
}

const char *cursor_text(struct cursor *cursor)
{
	size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
	const char *text = cursor_take(cursor, length + 1);

	return text ? text : "";
}
