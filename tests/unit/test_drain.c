/* A writer's hot path on simulated rings, with this thread as kernel and flusher. */
#include <unistd.h>

#include "base/clock.h"
#include "support.h"
#include "writer/drain.h"

#define RINGS 3
#define RING_SIZE (128 * KIB)

struct bench {
	struct header header;
	struct channel_set channels;
	struct flusher flusher;
	struct drain drain;
	struct buffer stored;
	uint64_t time, samples;
};

static void start(struct bench *bench, int level)
{
	struct drain_setup setup = {
		.channels = &bench->channels,
		.header = &bench->header,
		.spool = { .level = level,
			   .frame_input_max = FRAME_INPUT_MIN,
			   .pool_size = 8 * MIB,
			   .node = -1,
			   .flusher = &bench->flusher },
	};

	*bench = (struct bench){ .time = SECOND };
	add_test_event(&bench->header);
	for (int cpu = 0; cpu < RINGS; cpu++) {
		struct channel channel = { .cpu = cpu,
					   .size = RING_SIZE,
					   .page = node_memory_map(
						   RING_SIZE + (size_t)getpagesize(), -1) };

		channel.page->data_offset = (uint64_t)getpagesize();
		channel.page->data_size = RING_SIZE;
		assert_int_equal(vec_add(&channel.descriptors,
					 ((struct descriptor){ .fd = -1, .id = TEST_ID })),
				 0);
		assert_int_equal(vec_add(&bench->channels, channel), 0);
	}
	assert_int_equal(flusher_init(&bench->flusher, &(struct flusher_setup){ 0 }), 0);
	assert_int_equal(drain_init(&bench->drain, &setup), 0);
}

static void stop(struct bench *bench)
{
	drain_free(&bench->drain);
	flusher_free(&bench->flusher);
	channels_free(&bench->channels);
	header_free(&bench->header);
	buffer_free(&bench->stored);
}

/* Puts a sample into a ring if it fits, byte by byte, so that it wraps wherever it must. */
static void produce(struct bench *bench, size_t dump_size, size_t filled, bool is_noise)
{
	struct perf_event_mmap_page *page = bench->channels.items[random_below(RINGS)].page;
	struct buffer sample = { 0 };

	put_sample(&sample, bench->time += MILLISECOND, dump_size, filled, is_noise);
	if (page->data_head + sample.size - page->data_tail < RING_SIZE) {
		for (size_t i = 0; i < sample.size; i++)
			((uint8_t *)page + page->data_offset)[page->data_head++ % RING_SIZE] =
				sample.bytes[i];
		bench->samples++;
	}
	buffer_free(&sample);
}

static void write_blocks(struct bench *bench)
{
	struct block *block;

	while ((block = (struct block *)handoff_take(&bench->flusher.queue))) {
		buffer_put(&bench->stored, block->bytes, block->size);
		block_give_back(block);
	}
}

struct findings {
	uint64_t samples, lost, marks, promise;
};

static void check_record(const struct bench *bench, const uint8_t *record,
			 struct findings *findings)
{
	struct note_mark mark;
	struct note_loss loss;
	struct stack_dump dump;
	struct note note;

	if (record_header(record).type == PERF_RECORD_SAMPLE) {
		uint64_t time = load_u64(record + SAMPLE_TIME_OFFSET);

		assert_true(time >= findings->promise);
		assert_int_equal(load_u64(record + record_header(record).size - 8), ~time);
		if (sample_find_stack_dump(&bench->header.events.items[0].layout, record, &dump))
			assert_int_equal(dump.size, align_up(dump.filled, 8));
		findings->samples++;
	} else if (note_parse(record, &note) && note.kind == NOTE_MARK &&
		   note_take(&note, &mark, sizeof(mark))) {
		findings->promise = mark.time;
		findings->marks++;
	} else if (note_parse(record, &note) && note.kind == NOTE_LOSS &&
		   note_take(&note, &loss, sizeof(loss))) {
		assert_int_equal(loss.cause, LOSS_SHED);
		findings->lost += loss.count;
	}
}

/* Every sample is there, whole and trimmed and after no mark that is newer, or is counted. */
static struct findings finish_and_check(struct bench *bench)
{
	struct findings findings = { 0 };
	struct buffer records = { 0 };
	struct counts total;

	write_blocks(bench);
	drain_begin_cut(&bench->drain);
	drain_complete_cut(&bench->drain);
	write_blocks(bench);
	unpack_records(&bench->stored, FRAME_INPUT_MIN, &records);
	for (size_t at = 0; at < records.size; at += record_header(records.bytes + at).size)
		check_record(bench, records.bytes + at, &findings);
	total = tally_total(&bench->drain.tally);
	assert_int_equal(findings.samples + findings.lost, bench->samples);
	assert_int_equal(total.samples, findings.samples);
	assert_int_equal(counts_lost(&total), findings.lost);
	buffer_free(&records);
	return findings;
}

static void records_of_any_size_wrap_anywhere(void **state)
{
	for (int level = 0; level <= 1; level++) {
		struct findings findings;
		struct bench bench;

		start(&bench, level);
		for (int pass = 0; pass < 1000; pass++) {
			for (uint64_t count = random_below(12); count; count--) {
				size_t dump_size = 8 * random_below(random_below(8) ? 300 : 8183);

				produce(&bench, dump_size,
					random_below(2) ? dump_size : random_below(dump_size + 1),
					pass / 50 % 2);
			}
			assert_int_equal(drain_pass(&bench.drain, 0), DRAIN_CAUGHT_UP);
			if (!random_below(40))
				drain_flush(&bench.drain, 0, random_below(2));
			write_blocks(&bench);
		}
		findings = finish_and_check(&bench);
		assert_true(findings.lost == 0 && findings.marks >= 5 &&
			    findings.promise > bench.time - SECOND);
		stop(&bench);
	}
}

static void stalled_disk_fills_the_pool_before_anything_is_shed(void **state)
{
	for (int level = 0; level <= 1; level++) {
		struct findings findings;
		struct bench bench;

		start(&bench, level);
		for (uint64_t pass = 0; pass < 700; pass++) {
			produce(&bench, 16000, 16000, true);
			drain_pass(&bench.drain, pass * SECOND);
			if (pass < 250)
				assert_int_equal(tally_total(&bench.drain.tally).samples,
						 bench.samples);
			if (pass % 3 == 0)
				drain_flush(&bench.drain, pass * SECOND, false);
		}
		findings = finish_and_check(&bench);
		assert_true(findings.lost > 0 && bench.samples == 700);
		stop(&bench);
	}
}

static void doubled_events_give_one_sample_each(void **state)
{
	struct tally_row rows[2];
	struct source sources[] = { { 1, .counts = &rows[0].counts },
				    { 2, .counts = &rows[0].counts },
				    { 3, .counts = &rows[1].counts } };
	struct lane lane = { .sources = sources, .source_count = 3, .last_source = sources };
	static const struct {
		uint64_t id, tid;
		bool is_kept;
	} samples[] = {
		{ 1, 50, true },
		{ 2, 50, false },
		/* Another event. */
		{ 3, 50, true },
		{ 2, 51, true },
		{ 1, 51, false },
		{ 1, 50, true },
		{ 2, 50, false },
		/* A new thread with that tid, and only the second id. */
		{ 2, 50, true },
		{ 2, 50, true },
	};
	struct sieve sieve;

	assert_int_equal(sieve_init(&sieve, &(struct sieve_setup){ .drops_doubles = true }, 2), 0);
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		uint64_t sample[] = { PERF_RECORD_SAMPLE | (uint64_t)40 << 48, samples[i].id, 0,
				      samples[i].tid << 32, i };

		assert_int_equal(sieve_keeps(&sieve, &lane, (const uint8_t *)sample),
				 samples[i].is_kept);
	}
	sieve_free(&sieve);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_of_any_size_wrap_anywhere),
		cmocka_unit_test(stalled_disk_fills_the_pool_before_anything_is_shed),
		cmocka_unit_test(doubled_events_give_one_sample_each),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
