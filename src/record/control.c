#include "record/control.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "perfstream/control.h"

#define PERFS_LINE_MAX 63
#define PERFS_ACK "ack\n" /* with its NUL */

static int watch(struct control *control, int operation, int fd, uint32_t events,
		 struct caller *caller)
{
	return epoll_ctl(control->epoll_fd, operation, fd,
			 &(struct epoll_event){ .events = events, .data.ptr = caller });
}

static int open_fifo(const char *path, size_t length, int *fd, struct error *error)
{
	char name[PATH_MAX];
	struct stat status;

	snprintf(name, sizeof(name), "%.*s", (int)length, path);
	if (stat(name, &status) == 0 && !S_ISFIFO(status.st_mode))
		return fail(error, EINVAL, "%s is not a FIFO; make it with mkfifo", name);
	/* For writing too, so that the last client to leave is no end of file. */
	*fd = open(name, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	return *fd < 0 ? fail_errno(error, "cannot open %s", name) : 0;
}

/* The job inherits the original, and may use it. So its flags stay as they are. */
static int take_descriptor(int given, int wrong_mode, int *fd, struct error *error)
{
	int flags = fcntl(given, F_GETFL);

	if (flags < 0 || (flags & O_ACCMODE) == wrong_mode)
		return fail(error, EBADF, "descriptor %d is not open for %s", given,
			    wrong_mode == O_WRONLY ? "reading" : "writing");
	*fd = fcntl(given, F_DUPFD_CLOEXEC, 0);
	return *fd < 0 ? fail_errno(error, "cannot use descriptor %d", given) : 0;
}

static int open_perfs_channel(struct caller *caller, const struct control_options *options,
			      struct error *error)
{
	const char *ack = options->fifos ? strchr(options->fifos, ',') : NULL;
	int err = 0;

	*caller =
		(struct caller){ CALLER_SPEAKS, .speaks_like_perf = true, .fd = -1, .ack_fd = -1 };
	if (options->ack_fd >= 0 &&
	    fcntl(options->ack_fd, F_GETFD) < 0) /* before ours can take that number */
		return take_descriptor(options->ack_fd, O_RDONLY, &caller->ack_fd, error);
	if (options->fifos)
		err = open_fifo(options->fifos, strcspn(options->fifos, ","), &caller->fd, error);
	else
		err = take_descriptor(options->fd, O_WRONLY, &caller->fd, error);
	if (!err && ack && ack[1])
		err = open_fifo(ack + 1, strlen(ack + 1), &caller->ack_fd, error);
	else if (!err && options->ack_fd >= 0)
		err = take_descriptor(options->ack_fd, O_RDONLY, &caller->ack_fd, error);
	return err;
}

int control_open(struct control *control, const struct control_options *options,
		 struct error *error)
{
	struct caller *perfs = control->callers;
	uint64_t secret = clock_now();
	int err = 0;

	*control = (struct control){ .is_open = true, .epoll_fd = -1, .listener = -1 };
	if (options->fifos || options->fd >= 0)
		err = open_perfs_channel(perfs, options, error);
	control->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (!err && control->epoll_fd < 0)
		return fail_errno(error, "cannot wait for commands");
	if (!err && perfs->state && watch(control, EPOLL_CTL_ADD, perfs->fd, EPOLLIN, perfs))
		err = fail(error, EINVAL, "descriptor %d is not a pipe, a FIFO or a socket",
			   options->fd);
	if (err) {
		error_prefix(error, "--control");
		return err;
	}
	/* Any user may bind any abstract name, but not one that they cannot guess. */
	(void)!getrandom(&secret, sizeof(secret), GRND_NONBLOCK);
	snprintf(control->name, sizeof(control->name), CONTROL_NAME_FORMAT "%016" PRIx64, geteuid(),
		 getpid(), secret);
	return setenv(PERFSTREAM_CONTROL_VARIABLE, control->name, 1) ? fail_memory(error) : 0;
}

void control_listen(struct control *control)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = strlen(control->name);

	memcpy(address.sun_path + 1, control->name, length);
	control->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (control->listener >= 0 &&
	    bind(control->listener, (struct sockaddr *)&address,
		 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length)) == 0 &&
	    listen(control->listener, SOMAXCONN) == 0 &&
	    watch(control, EPOLL_CTL_ADD, control->listener, EPOLLIN, NULL) == 0)
		return;
	log_warning("'perfstream ctl' cannot reach this recorder: %s", strerror(errno));
	file_close(&control->listener);
}

void control_retry(struct control *control)
{
	if (control->is_crowded)
		watch(control, EPOLL_CTL_MOD, control->listener, EPOLLIN, NULL);
	control->is_crowded = false;
}

static void dismiss(struct control *control, struct caller *caller)
{
	if (!caller->state)
		return;
	watch(control, EPOLL_CTL_DEL, caller->fd, 0, NULL);
	file_close(&caller->fd);
	file_close(&caller->ack_fd);
	buffer_free(&caller->answer);
	caller->state = CALLER_ABSENT;
	control_retry(control);
}

/* When all places are taken, one who has said nothing for a second gives way. */
static struct caller *find_place(struct control *control)
{
	struct caller *idle = NULL;

	for (struct caller *caller = control->callers + 1; caller < control->callers + CALLERS_MAX;
	     caller++) {
		if (!caller->state)
			return caller;
		if (caller->state != CALLER_WAITS && clock_now() > caller->came_at + SECOND)
			idle = caller;
	}
	if (idle)
		dismiss(control, idle);
	return idle;
}

static bool is_our_user(int fd)
{
	struct ucred peer;

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) == 0 &&
	       peer.uid == geteuid();
}

/* Without a place or a descriptor, callers stay in the queue until control_retry(). */
static void admit(struct control *control)
{
	struct caller *caller = find_place(control);
	int fd = caller ? accept4(control->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1;

	if (fd < 0) {
		watch(control, EPOLL_CTL_MOD, control->listener, 0, NULL);
		control->is_crowded = true;
		return;
	}
	*caller = (struct caller){ CALLER_SPEAKS, .fd = fd, .ack_fd = -1, .came_at = clock_now() };
	if (!is_our_user(fd) || watch(control, EPOLL_CTL_ADD, fd, EPOLLIN, caller))
		dismiss(control, caller);
}

static void hear(struct control *control, struct caller *caller)
{
	size_t room = sizeof(caller->line) - caller->length;
	ssize_t got = room ? read(caller->fd, caller->line + caller->length, room) : -1;

	if (got > 0)
		caller->length += (size_t)got;
	else if (room && (!got || (errno != EAGAIN && errno != EINTR)))
		dismiss(control, caller);
}

static void send_answer(struct control *control, struct caller *caller)
{
	ssize_t sent = send(caller->fd, caller->answer.bytes + caller->sent,
			    caller->answer.size - caller->sent, MSG_NOSIGNAL);

	caller->sent += (size_t)MAX(sent, 0);
	if (caller->sent == caller->answer.size || (sent < 0 && errno != EAGAIN))
		dismiss(control, caller);
}

void control_receive(struct control *control)
{
	struct epoll_event events[CALLERS_MAX];
	int count = epoll_wait(control->epoll_fd, events, CALLERS_MAX, 0);

	for (int i = 0; i < count; i++) {
		struct caller *caller = events[i].data.ptr;

		if (!caller)
			admit(control);
		else if (caller->state == CALLER_SPEAKS)
			hear(control, caller);
		else if (caller->state == CALLER_LISTENS)
			send_answer(control, caller);
	}
}

/* perf also takes a command to end where there is nothing more to read. */
static bool has_paused_like_perf(const struct caller *caller)
{
	struct pollfd more = { .fd = caller->fd, .events = POLLIN };

	return caller->speaks_like_perf && caller->length && poll(&more, 1, 0) >= 0 &&
	       !(more.revents & POLLIN);
}

/* A command ends at a newline or a NUL, or where it gets too long. */
static bool take_line(struct caller *caller, char command[LINE_SIZE])
{
	size_t most = caller->speaks_like_perf ? PERFS_LINE_MAX : LINE_SIZE - 1, length = 0, used;

	while (length < MIN(caller->length, most) && caller->line[length] &&
	       caller->line[length] != '\n')
		length++;
	if (length == caller->length && length < most && !has_paused_like_perf(caller))
		return false;
	snprintf(command, LINE_SIZE, "%.*s", (int)length, caller->line);
	used = length + (length < MIN(most, caller->length));
	caller->length -= used;
	memmove(caller->line, caller->line + used, caller->length);
	return true;
}

struct caller *control_next(struct control *control, char command[LINE_SIZE])
{
	for (struct caller *caller = control->callers; caller < control->callers + CALLERS_MAX;
	     caller++) {
		if (caller->state == CALLER_SPEAKS && take_line(caller, command)) {
			watch(control, EPOLL_CTL_DEL, caller->fd, 0, NULL);
			caller->state = CALLER_WAITS;
			return caller;
		}
	}
	return NULL;
}

void control_ignore(struct control *control, struct caller *caller)
{
	caller->state = CALLER_SPEAKS;
	watch(control, EPOLL_CTL_ADD, caller->fd, EPOLLIN, caller);
}

static void acknowledge(struct control *control, struct caller *caller)
{
	struct pollfd ack = { .fd = caller->ack_fd, .events = POLLOUT };

	if (poll(&ack, 1, 0) > 0) /* it fills up if nobody reads it */
		file_write(ack.fd, PERFS_ACK, sizeof(PERFS_ACK), NULL);
	control_ignore(control, caller);
}

void control_answer(struct control *control, struct caller *caller, const struct error *failure,
		    const char *text)
{
	if (caller->speaks_like_perf) {
		acknowledge(control, caller);
		return;
	}
	text = failure ? failure->text : text;
	buffer_put(&caller->answer, failure ? "-" : "+", 1);
	buffer_put(&caller->answer, text, strlen(text));
	caller->state = CALLER_LISTENS;
	watch(control, EPOLL_CTL_ADD, caller->fd, EPOLLOUT, caller);
	send_answer(control, caller);
}

void control_answer_waiting(struct control *control, uint32_t piece, const struct error *failure,
			    const char *path)
{
	for (struct caller *caller = control->callers; caller < control->callers + CALLERS_MAX;
	     caller++)
		if (caller->state == CALLER_WAITS && caller->awaited_piece <= piece)
			control_answer(control, caller, failure, path);
}

void control_hang_up(struct control *control)
{
	file_close(&control->listener);
	for (struct caller *caller = control->callers + 1; caller < control->callers + CALLERS_MAX;
	     caller++)
		if (caller->state == CALLER_SPEAKS)
			dismiss(control, caller);
}

void control_close(struct control *control)
{
	if (!control->is_open)
		return;
	for (size_t i = 0; i < CALLERS_MAX; i++)
		dismiss(control, &control->callers[i]);
	file_close(&control->listener);
	file_close(&control->epoll_fd);
	control->is_open = false;
}
