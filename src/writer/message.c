#include "writer/message.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"

void message_send(int fd, struct message message)
{
	/* It fails only if the other side has ended, and then nobody is waiting for it. */
	file_write(fd, &message, sizeof(message), NULL);
}

bool message_receive(int fd, struct message *message)
{
	return TEMP_FAILURE_RETRY(read(fd, message, sizeof(*message))) == sizeof(*message);
}
