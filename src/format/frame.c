#include "format/frame.h"

#include <endian.h>
#include <errno.h>

#define HEADER_SIZE sizeof(struct perf_event_header)
#define SKIPPABLE_SIZE ((size_t)8)
#define FRAME_SIZE_MAX (RECORD_SIZE_MAX - HEADER_SIZE - SKIPPABLE_SIZE)
#define FRAME_SIZE_GOAL (48 * KIB) /* leaves room for the ratio to fall by a quarter */
#define INPUT_THAT_ALWAYS_FITS ((size_t)65000)

int frame_encoder_init(struct frame_encoder *encoder, int level)
{
	*encoder = (struct frame_encoder){ .zstd = ZSTD_createCCtx(), .input_goal = 256 * KIB };
	if (!encoder->zstd)
		return -ENOMEM;
	ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_compressionLevel, level);
	return 0;
}

void frame_encoder_free(struct frame_encoder *encoder)
{
	ZSTD_freeCCtx(encoder->zstd);
	encoder->zstd = NULL;
}

/*
 * Records are multiples of 8 bytes, but old readers take nothing after a frame. So the padding is
 * a skippable frame that goes before it.
 */
static size_t wrap_frame(uint8_t *out, size_t frame_size)
{
	size_t padding = align_up(frame_size, 8) - frame_size;
	uint32_t skippable[] = { htole32(ZSTD_MAGIC_SKIPPABLE_START), htole32((uint32_t)padding) };
	uint8_t *frame = out + HEADER_SIZE + SKIPPABLE_SIZE;
	struct perf_event_header header = {
		.type = RECORD_COMPRESSED,
		.size = (uint16_t)(HEADER_SIZE + SKIPPABLE_SIZE + padding + frame_size),
	};

	memmove(frame + padding, frame, frame_size);
	memset(frame, 0, padding);
	memcpy(out, &header, HEADER_SIZE);
	memcpy(out + HEADER_SIZE, skippable, SKIPPABLE_SIZE);
	return header.size;
}

static void learn_ratio(struct frame_encoder *encoder, size_t input, size_t output)
{
	size_t goal = input * FRAME_SIZE_GOAL / output;

	/* A short frame, cut by the timer, compresses badly and says little about a long one. */
	if (2 * input >= encoder->input_goal || goal > encoder->input_goal)
		encoder->input_goal = CLAMP(goal, INPUT_THAT_ALWAYS_FITS, FRAME_INPUT_MAX);
}

/* At least one record, and no more than fit in `limit` bytes. */
static size_t choose_input(const uint8_t *records, size_t size, size_t limit)
{
	if (size <= limit)
		return size;
	size = records_within(records, limit);
	return size ? size : record_header(records).size;
}

size_t frame_encode(struct frame_encoder *encoder, const uint8_t *records, size_t size,
		    uint8_t *out, size_t *taken)
{
	uint8_t *frame = out + HEADER_SIZE + SKIPPABLE_SIZE;

	for (;;) {
		size_t frame_size;

		size = choose_input(records, size, encoder->input_goal);
		*taken = size;
		frame_size = ZSTD_compress2(encoder->zstd, frame, FRAME_SIZE_MAX, records, size);
		if (!ZSTD_isError(frame_size)) {
			learn_ratio(encoder, size, frame_size);
			return wrap_frame(out, frame_size);
		}
		encoder->retries++;
		if (size <= INPUT_THAT_ALWAYS_FITS || size == record_header(records).size) {
			*taken = record_header(records).size;
			memcpy(out, records, *taken);
			return *taken;
		}
		encoder->input_goal = MAX(size / 2, INPUT_THAT_ALWAYS_FITS);
	}
}

void frame_encode_all(struct frame_encoder *encoder, const struct buffer *records,
		      struct buffer *out)
{
	out->failed |= records->failed;
	for (size_t at = 0, taken; at < records->size; at += taken) {
		uint8_t *room = buffer_reserve(out, RECORD_SIZE_MAX);

		if (!room)
			return;
		out->size += frame_encode(encoder, records->bytes + at, records->size - at, room,
					  &taken);
	}
}
