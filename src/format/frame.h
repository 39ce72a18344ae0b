/* Compressed records that every perf reads: one complete zstd frame of whole records in each. */
#pragma once

#include <zstd.h>

#include "format/layout.h"

#define FRAME_INPUT_MAX MIB /* stored in the header; readers size their buffers by it */
#define FRAME_LEVEL_MAX 22

struct frame_encoder {
	ZSTD_CCtx *zstd;
	size_t input_goal; /* how much to offer next, judged by the last ratio */
	uint64_t retries; /* frames that overflowed a record and were compressed again */
};

int frame_encoder_init(struct frame_encoder *encoder, int level);
void frame_encoder_free(struct frame_encoder *encoder);

/*
 * Encodes some of `records`, at least one, as one record at `out`, which has room for
 * RECORD_SIZE_MAX bytes. Returns its size, and sets `taken` to the input that it holds.
 * A single record that does not fit compressed is copied as it is.
 */
size_t frame_encode(struct frame_encoder *encoder, const uint8_t *records, size_t size,
		    uint8_t *out, size_t *taken);
/* Encodes all of `records`. */
void frame_encode_all(struct frame_encoder *encoder, const struct buffer *records,
		      struct buffer *out);
