/*
 * Reads a recording through the public library alone. Prints "TIME CPU TID EVENT" for each sample
 * unless -q is given, and then a line of totals. "-" is standard input.
 */
#include <inttypes.h>
#include <linux/perf_event.h>
#include <perfstream/reader.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static int dump(struct perfstream_reader *reader, const char *path, bool is_quiet)
{
	int result = strcmp(path, "-") == 0 ? perfstream_reader_open_fd(reader, 0)
					    : perfstream_reader_open(reader, path);
	const struct perfstream_record *record;
	const char *damage;
	uint64_t samples = 0;

	while (result >= 0 && (result = perfstream_reader_next(reader, &record)) > 0) {
		const char *name = perfstream_reader_event_name(reader, (size_t)record->event);

		samples += record->type == PERF_RECORD_SAMPLE;
		if (record->type == PERF_RECORD_SAMPLE && !is_quiet)
			printf("%" PRIu64 " %d %d %s\n", record->time, record->cpu, record->tid,
			       name ? name : "?");
	}
	if (result < 0)
		return result;
	damage = perfstream_reader_damage(reader);
	printf("samples %" PRIu64 " late %" PRIu64 " damage %s\n", samples,
	       perfstream_reader_late_records(reader), damage ? damage : "none");
	return 0;
}

int main(int argc, char **argv)
{
	struct perfstream_reader *reader = argc > 1 ? perfstream_reader_new() : NULL;
	int result;

	if (!reader)
		return 2;
	result = dump(reader, argv[argc - 1], strcmp(argv[1], "-q") == 0);
	if (result)
		fprintf(stderr, "%s\n", perfstream_reader_error(reader));
	perfstream_reader_free(reader);
	return result ? 1 : 0;
}
