/* Where to look for a binary, and what proves that it is the one that ran. */
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "format/layout.h"
#include "report/image.h"
#include "symbol/cache.h"
#include "symbol/debug_file.h"

static int open_regular(const char *path)
{
	int located = open(path, O_PATH | O_CLOEXEC),
	    fd = located < 0 ? -1 : file_open_regular(located);

	file_close(&located);
	return fd;
}

static int open_in_recording(const struct image_origin *origin, const char *folder,
			     const char *name)
{
	char path[PATH_MAX];

	if (!origin->recording[0] ||
	    snprintf(path, sizeof(path), "%s/%s/%s", origin->recording, folder, name) >= PATH_MAX)
		return -1;
	return open_regular(path);
}

static int open_cached(const struct image_origin *origin, const char *file)
{
	struct cache_entry entry = { origin->path, file, origin->id };
	int fd = origin->id.size ? open_in_recording(origin, BUNDLE_FOLDER "/.debug",
						     cache_name_of(&entry).text)
				 : -1;

	return fd < 0 && origin->id.size && origin->cache ? cache_open(origin->cache, &entry) : fd;
}

/* Older versions of perf padded an id with zeros. Closes `fd` if it has another. */
static int keep_if_built_as(int fd, const struct build_id *wanted)
{
	struct build_id id = { 0 };

	if (fd >= 0 &&
	    !(build_id_of_file(fd, &id) && memcmp(id.bytes, wanted->bytes, sizeof(id.bytes)) == 0))
		file_close(&fd);
	return fd;
}

/* Without an id, it has to be the same inode, and untouched since it was mapped. */
static bool is_unchanged(int fd, const struct image_origin *origin)
{
	struct stat status;

	return fstat(fd, &status) == 0 &&
	       (origin->identity.inode ? status.st_ino == origin->identity.inode
				       : origin->is_of_this_host) &&
	       (uint64_t)status.st_ctim.tv_sec * SECOND + (uint64_t)status.st_ctim.tv_nsec <=
		       origin->seen_at;
}

int image_open_binary(struct image *image, const char *cached_as)
{
	const struct image_origin *origin = &image->origin;
	int fd = keep_if_built_as(open_cached(origin, cached_as), &origin->id);

	if (fd < 0 && origin->path[0] == '/')
		fd = open_in_recording(origin, BUNDLE_FOLDER, origin->path);
	if (origin->id.size)
		fd = keep_if_built_as(fd, &origin->id);
	if (fd >= 0)
		return fd;
	fd = origin->path[0] == '/' ? open_regular(origin->path) : -1;
	image->problem = fd < 0		   ? PROBLEM_MISSING
			 : origin->id.size ? PROBLEM_OTHER_BUILD
					   : PROBLEM_UNPROVEN;
	if (origin->id.size)
		return keep_if_built_as(fd, &origin->id);
	if (fd >= 0 && !is_unchanged(fd, origin))
		file_close(&fd);
	return fd;
}

int image_open_debug_file(const struct image *image, int binary)
{
	struct image_origin origin = image->origin;
	int fd;

	if (!build_id_of_file(binary, &origin.id))
		return -1;
	fd = keep_if_built_as(open_cached(&origin, "debug"), &origin.id);
	return fd >= 0 ? fd : debug_file_open(&origin.id, binary, origin.path);
}

/* Anyone may put a file into /tmp. */
static bool is_trusted(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 &&
	       (!geteuid() || !status.st_uid || status.st_uid == geteuid());
}

int image_open_jit_map(struct image *image)
{
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", image->origin.pid);
	image->problem = PROBLEM_NO_JIT_MAP;
	fd = open_in_recording(&image->origin, BUNDLE_FOLDER, path);
	if (fd >= 0 || !image->origin.is_of_this_boot)
		return fd;
	fd = open_regular(path);
	if (fd >= 0 && !is_trusted(fd))
		file_close(&fd);
	return fd;
}

static bool is_running_kernel(const struct image_origin *origin)
{
	struct build_id running;

	if (origin->kind == IMAGE_MODULE || !origin->id.size)
		return origin->is_of_this_boot;
	return build_id_of_kernel(&running) && build_ids_are_equal(&running, &origin->id);
}

int image_open_kallsyms(const struct image *image, int attempt)
{
	const struct image_origin *origin = &image->origin;

	if (attempt == 0)
		return open_in_recording(origin, KCORE_FOLDER, "kallsyms");
	if (attempt == 1)
		return is_running_kernel(origin) ? open("/proc/kallsyms", O_RDONLY | O_CLOEXEC)
						 : -1;
	/* Modules lie elsewhere in each boot. */
	return origin->kind == IMAGE_KERNEL ? open_cached(origin, "kallsyms") : -1;
}
