#include "record/message.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/macros.h"

void message_send(int fd, struct message message)
{
	/* It fails only if the other side has ended, and then nobody is waiting for it. */
	file_write(fd, &message, sizeof(message), NULL);
}

bool message_receive(int fd, struct message *message)
{
	return TEMP_FAILURE_RETRY(read(fd, message, sizeof(*message))) == sizeof(*message);
}

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	sigset_t all, before;
	int number;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes,
				  MIB); /* batch jobs often set 'ulimit -s' to gigabytes */
	pthread_sigmask(SIG_SETMASK, &all, &before);
	number = pthread_create(thread, &attributes, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return -number;
}
