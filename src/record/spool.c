#include "record/spool.h"

#include "format/note.h"

#define MARK_SIZE NOTE_SIZE(struct note_mark)
#define RESERVED_BLOCKS \
	(3 * MIB /      \
	 BLOCK_CAPACITY) /* for a staging area that will not compress, and the side band */
#define ROUND_SIZE (4 * MIB) /* readers of a single file hold about three rounds, unpacked */

int spool_init(struct spool *spool, const struct spool_setup *setup)
{
	int err;

	*spool = (struct spool){ .setup = *setup,
				 .is_funnelled = setup->flusher->setup.funnelled_writers };
	err = pool_init(&spool->pool, setup->pool_size, setup->node);
	if (err || !setup->level)
		return err;
	spool->at = spool->end = spool->staging = node_memory_map(FRAME_INPUT_MAX, setup->node);
	return spool->staging ? frame_encoder_init(&spool->encoder, setup->level) : -ENOMEM;
}

void spool_free(struct spool *spool)
{
	frame_encoder_free(&spool->encoder);
	node_memory_unmap(spool->staging, FRAME_INPUT_MAX);
	spool->staging = NULL;
	pool_free(&spool->pool);
}

/* Room for it is kept past `end`. In a funnel the flusher's round markers do this job. */
static void put_mark(struct spool *spool)
{
	struct note_mark mark = { spool->promise };

	if (spool->is_funnelled || spool->promise <= spool->marked_promise ||
	    spool->at > spool->end)
		return;
	spool->at += note_write(spool->at, NOTE_MARK, &mark, sizeof(mark));
	spool->marked_promise = spool->promise;
}

static void submit_block(struct spool *spool)
{
	struct block *block = spool->block;

	block->writer = spool->setup.writer;
	block->newest = spool->newest;
	block->promise = spool->submitted_promise = spool->stored_promise;
	spool->raw_bytes_submitted = spool->raw_bytes;
	spool->block = NULL;
	flusher_submit(spool->setup.flusher, block);
}

static bool need_block(struct spool *spool)
{
	if (!spool->block)
		spool->block = pool_take(&spool->pool);
	return spool->block;
}

static void close_plain_block(struct spool *spool)
{
	if (spool->at) {
		put_mark(spool);
		spool->block->size = (size_t)(spool->at - spool->block->bytes);
		spool->raw_bytes += spool->block->size;
		spool->stored_bytes += spool->block->size;
	}
	spool->at = spool->end = NULL;
	spool->stored_promise = spool->promise;
}

static size_t encode_frame(struct spool *spool, const uint8_t *records, size_t size)
{
	struct block *block = spool->block;
	size_t taken, stored = frame_encode(&spool->encoder, records, size,
					    block->bytes + block->size, &taken);

	block->size += stored;
	spool->stored_bytes += stored;
	spool->raw_bytes += taken;
	if (BLOCK_CAPACITY - block->size < RECORD_SIZE_MAX)
		submit_block(spool);
	return taken;
}

/* What finds no block stays staged, with no room after it. */
static bool encode_staged(struct spool *spool)
{
	const uint8_t *from = spool->staging;
	size_t left;

	if (spool->at > from)
		put_mark(spool);
	while (from < spool->at && need_block(spool))
		from += encode_frame(spool, from, (size_t)(spool->at - from));
	left = (size_t)(spool->at - from);
	if (from > spool->staging)
		memmove(spool->staging, from, left);
	spool->at = spool->staging + left;
	spool->end = spool->staging;
	if (!left)
		spool->stored_promise = spool->promise;
	return !left;
}

static bool has_backlog(struct spool *spool)
{
	return pool_available(&spool->pool) < spool->pool.count - spool->pool.count / 8;
}

bool spool_make_room(struct spool *spool, size_t size)
{
	if (spool->at && spool->at + size <= spool->end)
		return true;
	if (spool->staging) {
		if (!encode_staged(spool))
			return false;
		if (spool->is_funnelled && spool->block &&
		    spool->raw_bytes - spool->raw_bytes_submitted >= ROUND_SIZE &&
		    !has_backlog(spool))
			submit_block(spool);
		spool->end = spool->staging + MAX(spool->encoder.input_goal - MARK_SIZE, size);
		return true;
	}
	close_plain_block(spool);
	if (spool->block)
		submit_block(spool);
	if (!need_block(spool))
		return false;
	spool->at = spool->block->bytes;
	spool->end = spool->at + BLOCK_CAPACITY - MARK_SIZE;
	return true;
}

bool spool_is_short(struct spool *spool)
{
	return spool->pool.free_count <= RESERVED_BLOCKS &&
	       pool_available(&spool->pool) <= RESERVED_BLOCKS;
}

bool spool_finish(struct spool *spool)
{
	if (!spool->staging)
		close_plain_block(spool);
	else if (!encode_staged(spool))
		return false;
	/* Even an empty block carries the promise that a funnel's next round is waiting for. */
	if (spool->is_funnelled && spool->stored_promise > spool->submitted_promise)
		need_block(spool);
	if (spool->block)
		submit_block(spool);
	return true;
}

void spool_flush(struct spool *spool)
{
	if (!has_backlog(spool))
		spool_finish(spool);
}
