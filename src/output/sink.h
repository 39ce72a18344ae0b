/* A file that grows by whole records only, or a pipe. One thread at a time uses it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sink {
	int fd;
	bool is_file;
	uint64_t length;
	uint64_t limit; /* reaching it counts as EFBIG, and leaves room to finish the file
			 */
	uint64_t *whole_length; /* where the guardian sees `length`; NULL for a pipe */
	int failure; /* the first one */
	char name[24]; /* inside a recording directory; otherwise empty */
};

/* On failure the file keeps the records that fitted whole. */
int sink_append(struct sink *sink, const uint8_t *records, size_t size);
/* For a header, which is not records and is of no use in part. */
int sink_begin(struct sink *sink, const uint8_t *bytes, size_t size);
int sink_close(struct sink *sink);
