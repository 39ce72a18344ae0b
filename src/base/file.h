/* Whole reads and writes, and folders. An int is 0, a count or -errno. `dir` may be AT_FDCWD. */
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/vec.h"

/* Opening a FIFO would wait for its writer. */
#define OPEN_TO_READ (O_RDONLY | O_NONBLOCK | O_CLOEXEC)
#define OPEN_TO_READ_NO_LINK (OPEN_TO_READ | O_NOFOLLOW)

/* Appends the file to `contents`, and leaves a NUL after it that the size does not count. */
int file_read(int dir, const char *path, struct buffer *contents);
/* The start of a small file as a string, without its last newline. */
int file_read_text(int dir, const char *path, char *text, size_t size);
int file_read_number(int dir, const char *path, long long *number);
/* The names in a directory but "." and "..", sorted. */
int file_list(int dir, const char *path, struct strings *names);

/* Makes those on the way to `path` that are missing, for their owner alone. Others may race us. */
int file_make_folders(const char *path, bool with_last);

/* Fewer bytes than asked for only at the end of the file. */
ssize_t file_read_at(int fd, void *bytes, size_t size, uint64_t offset);
int file_write_at(int fd, const void *bytes, size_t size, uint64_t offset);
/* `written`, if given, tells how far a failed write got. */
int file_write(int fd, const void *bytes, size_t size, size_t *written);

/*
 * Takes the lock that says "being written". -EWOULDBLOCK if another process still has it after
 * `patience` nanoseconds. A file system without locks grants it.
 */
int file_lock(int fd, uint64_t patience);
/* Opens for reading what an O_PATH descriptor names, if it is a regular file. -1 if not. */
int file_reopen_regular(int located);
/* The same by its path. Opening anything else could do more than read. */
int file_open_regular(const char *path);
/* A new file for writing, which only its owner can read. */
int file_create(int dir, const char *path);
/* All of `from`; -EFBIG and nothing if it is longer than `most`. */
int file_copy(int from, int to, uint64_t most);
/* Whether `path` leads to the open file. `flags` are for fstatat(). */
bool file_is_at(int fd, int dir, const char *path, int flags);

/* Whether `path` itself, and not what it links to, is the open file. */
static inline bool file_is_named(int fd, int dir, const char *path)
{
	return file_is_at(fd, dir, path, AT_SYMLINK_NOFOLLOW);
}

/* The link in /proc that leads to an open file, wherever it has moved. */
struct fd_link {
	char path[32];
};

struct fd_link file_link_of(int fd);

/* Closes *fd unless it is -1, and makes it -1. */
void file_close(int *fd);
/* Returns `err`, or else the failure of closing: network file systems report writes only then. */
int file_close_written(int fd, int err);
