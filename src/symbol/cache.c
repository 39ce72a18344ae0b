#include "symbol/cache.h"

#include <limits.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

#define FILE_SIZE_MAX (2048 * MIB)

struct contents {
	int fd; /* -1 for bytes */
	const void *bytes;
	size_t size;
};

struct hex_id {
	char text[2 * BUILD_ID_SIZE_MAX + 1];
};

static struct hex_id hex_of(const struct build_id *id)
{
	struct hex_id hex = { 0 };

	for (size_t i = 0; i < id->size; i++)
		snprintf(hex.text + 2 * i, 3, "%02x", id->bytes[i]);
	return hex;
}

static int link_path(char *path, const char *cache, const struct build_id *id)
{
	struct hex_id hex = hex_of(id);

	return snprintf(path, PATH_MAX, "%s/.build-id/%.2s/%s", cache, hex.text, hex.text + 2) <
			       PATH_MAX
		       ? 0
		       : -ENAMETOOLONG;
}

bool cache_has(const char *cache, const struct build_id *id)
{
	char path[PATH_MAX];

	return link_path(path, cache, id) == 0 && access(path, F_OK) == 0;
}

/* PATH/ID, with no part that could lead out of the cache or into its index. */
static int entry_folder(char *folder, const struct cache_entry *entry)
{
	const char *path = entry->path + strspn(entry->path, "/");

	if (snprintf(folder, PATH_MAX, "%s/%s", path, hex_of(&entry->id).text) >= PATH_MAX)
		return -ENAMETOOLONG;
	for (char *at = folder; *at; at++) {
		bool starts_part = at == folder || at[-1] == '/';

		if ((unsigned char)*at < ' ' ||
		    (starts_part && *at == '.' && (at == folder || at[1] == '.' || at[1] == '/')))
			*at = '_';
	}
	return 0;
}

/* Makes every folder that `path` names before its last slash. */
static int make_parents(char *path)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		int err;

		*slash = '\0';
		err = mkdir(path, 0700) && errno != EEXIST ? error_code(errno) : 0;
		*slash = '/';
		if (err)
			return err;
	}
	return 0;
}

static int write_contents(int to, const struct contents *contents)
{
	off_t offset = 0;

	if (contents->fd < 0)
		return file_write(to, contents->bytes, contents->size, NULL);
	while ((size_t)offset < contents->size) {
		ssize_t sent = sendfile(to, contents->fd, &offset, contents->size - (size_t)offset);

		if (sent <= 0)
			return sent ? error_code(errno) : -EIO;
	}
	return 0;
}

/* A copy, not a hard link: the file's owner could still change that. */
static int store(const char *path, const struct contents *contents)
{
	char draft[PATH_MAX];
	int fd, err;

	/* The name is fixed, so what an interrupted copy leaves is reused by the next. */
	if (snprintf(draft, sizeof(draft), "%s.part", path) >= PATH_MAX)
		return -ENAMETOOLONG;
	fd = open(draft, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd < 0)
		return error_code(errno);
	if (file_lock(fd, 0)) { /* another recorder is at it */
		close(fd);
		return 0;
	}
	if (access(path, F_OK) == 0)
		err = -EEXIST;
	else
		err = ftruncate(fd, 0) ? error_code(errno) : write_contents(fd, contents);
	if (!err && rename(draft, path))
		err = error_code(errno);
	if (err)
		unlink(draft);
	close(fd);
	return err == -EEXIST ? 0 : err;
}

static int add(const char *cache, const struct cache_entry *entry, const struct contents *contents)
{
	char folder[PATH_MAX], path[PATH_MAX], target[PATH_MAX];
	int err;

	if (cache_has(cache, &entry->id))
		return 0;
	if (entry_folder(folder, entry) ||
	    snprintf(path, PATH_MAX, "%s/%s/%s", cache, folder, entry->file) >= PATH_MAX ||
	    snprintf(target, PATH_MAX, "../../%s", folder) >= PATH_MAX)
		return -ENAMETOOLONG;
	err = make_parents(path);
	if (!err)
		err = store(path, contents);
	if (err || access(path, F_OK))
		return err;
	err = link_path(path, cache, &entry->id);
	if (!err)
		err = make_parents(path);
	return !err && symlink(target, path) && errno != EEXIST ? error_code(errno) : err;
}

int cache_add_file(const char *cache, const struct cache_entry *entry, int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		return error_code(errno);
	if ((size_t)status.st_size > FILE_SIZE_MAX)
		return -EFBIG;
	return add(cache, entry, &(struct contents){ .fd = fd, .size = (size_t)status.st_size });
}

int cache_add_bytes(const char *cache, const struct cache_entry *entry, const void *bytes,
		    size_t size)
{
	return add(cache, entry, &(struct contents){ -1, bytes, size });
}
