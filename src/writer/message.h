/* What the coordinator and its threads say to each other. A message is one atomic pipe write. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/thread.h"

enum message_kind {
	MESSAGE_NONE,

	/* Down a writer's own pipe. Closing that pipe means stop. */
	MESSAGE_FLUSH,
	MESSAGE_REPORT,

	/* Up the pipe that all share. */
	MESSAGE_WRITER_STARTED,
	MESSAGE_WRITER_PROGRESS,
	MESSAGE_WRITER_SAW_PROGRAM,
	MESSAGE_WRITER_STOPPED, /* also instead of STARTED; the thread touches nothing after it */
	MESSAGE_WRITE_FAILED,
	MESSAGE_FLUSHER_STOPPED,
};

struct progress {
	uint64_t samples, lost;
	uint64_t raw_bytes, stored_bytes;
	uint64_t newest; /* the time of a record */
};

struct message {
	uint32_t kind;
	uint32_t sender;
	struct progress progress;
};

void message_send(int fd, struct message message);
/* False once the pipe is closed. */
bool message_receive(int fd, struct message *message);
