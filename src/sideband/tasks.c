#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/proc.h"
#include "sideband/synthesis.h"

struct mapping {
	uint64_t start, end, offset, inode;
	uint32_t major, minor, protection, flags;
	char *path;
};

/* The kernel prints a newline in a path as \012, and escapes nothing else. */
static void restore_newlines(char *path)
{
	for (char *at = path; (at = strstr(at, "\\012")); at++) {
		*at = '\n';
		memmove(at + 1, at + 4, strlen(at + 4) + 1);
	}
}

static uint64_t take_field(char **at, int base)
{
	uint64_t value = strtoull(*at, at, base);

	*at += **at != '\0';
	return value;
}

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH */
static bool parse_mapping(char *at, struct mapping *mapping)
{
	mapping->start = take_field(&at, 16);
	mapping->end = take_field(&at, 16);
	if (strnlen(at, 5) < 5)
		return false;
	mapping->protection = (at[0] == 'r' ? PROT_READ : 0) | (at[1] == 'w' ? PROT_WRITE : 0) |
			      (at[2] == 'x' ? PROT_EXEC : 0);
	mapping->flags = at[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	at += 5;
	mapping->offset = take_field(&at, 16);
	mapping->major = (uint32_t)take_field(&at, 16);
	mapping->minor = (uint32_t)take_field(&at, 16);
	mapping->inode = take_field(&at, 10);
	mapping->path = at + strspn(at, " ");
	restore_newlines(mapping->path);
	return true;
}

/* The names that the kernel's own records would have. Readers look for JIT maps under //anon. */
static const char *mapping_name(const struct mapping *mapping)
{
	if (!mapping->path[0] || strncmp(mapping->path, "[anon:", 6) == 0 ||
	    strncmp(mapping->path, "/anon_hugepage", 14) == 0)
		return "//anon";
	return strlen(mapping->path) < PATH_MAX ? mapping->path : "//toolong";
}

static void put_mapping(struct synthesis *synthesis, pid_t pid, const struct mapping *mapping)
{
	uint16_t misc = PERF_RECORD_MISC_USER |
			(mapping->protection & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA);
	struct buffer *out = &synthesis->records;
	size_t record = record_begin(out, PERF_RECORD_MMAP2, misc);

	buffer_put_u32(out, (uint32_t)pid);
	buffer_put_u32(out, (uint32_t)pid);
	buffer_put_u64(out, mapping->start);
	buffer_put_u64(out, mapping->end - mapping->start);
	buffer_put_u64(out, mapping->offset);
	buffer_put_u32(out, mapping->major);
	buffer_put_u32(out, mapping->minor);
	buffer_put_u64(out, mapping->inode);
	buffer_put_u64(out, 0); /* the inode's generation is not in /proc */
	buffer_put_u32(out, mapping->protection);
	buffer_put_u32(out, mapping->flags);
	buffer_put_text(out, mapping_name(mapping));
	record_end(out, record, synthesis->trailer_size);
}

void synthesize_maps(struct synthesis *synthesis, pid_t pid, char *maps)
{
	while (maps) {
		struct mapping mapping;

		if (parse_mapping(strsep(&maps, "\n"), &mapping) &&
		    (mapping.protection & PROT_EXEC ||
		     (synthesis->data_maps && mapping.protection & PROT_READ)))
			put_mapping(synthesis, pid, &mapping);
	}
}

void synthesize_comm(struct synthesis *synthesis, pid_t pid, pid_t tid, const char *name)
{
	struct buffer *out = &synthesis->records;
	size_t record = record_begin(out, PERF_RECORD_COMM, 0);

	buffer_put_u32(out, (uint32_t)pid);
	buffer_put_u32(out, (uint32_t)tid);
	buffer_put(out, name, strnlen(name, 15)); /* readers have 16 bytes for it */
	buffer_put_zeros(out, 1);
	record_end(out, record, synthesis->trailer_size);
}

static void put_thread(struct synthesis *synthesis, pid_t pid, pid_t tid,
		       const struct task_status *status)
{
	struct buffer *out = &synthesis->records;
	/* The flag keeps the reader from copying the parent's maps. */
	size_t record = record_begin(out, PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC);
	pid_t parent = tid == pid ? status->parent : pid;

	buffer_put_u32(out, (uint32_t)pid);
	buffer_put_u32(out, (uint32_t)parent);
	buffer_put_u32(out, (uint32_t)tid);
	buffer_put_u32(out, (uint32_t)parent);
	buffer_put_u64(out, 0);
	record_end(out, record, synthesis->trailer_size);
	synthesize_comm(synthesis, pid, tid, status->name);
}

bool synthesize_maps_of_thread(struct synthesis *synthesis, pid_t pid, pid_t tid)
{
	struct buffer maps = { 0 };
	char path[64];
	bool found;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/maps", pid, tid);
	found = file_read(AT_FDCWD, path, &maps) != 0 || maps.size; /* an error would only repeat */
	if (maps.size && !maps.failed)
		synthesize_maps(synthesis, pid, (char *)maps.bytes);
	buffer_free(&maps);
	return found;
}

void synthesize_process(struct synthesis *synthesis, pid_t pid)
{
	struct pids threads = { 0 };
	struct task_status status;
	bool has_maps;

	if (proc_read_status(pid, pid, &status))
		return;
	put_thread(synthesis, pid, pid, &status);
	has_maps = status.is_kernel_thread || synthesize_maps_of_thread(synthesis, pid, pid);
	if (status.threads > 1)
		proc_list_threads(pid, &threads);
	vec_for_each(tid, &threads) {
		if (*tid == pid || proc_read_status(pid, *tid, &status))
			continue;
		put_thread(synthesis, pid, *tid, &status);
		has_maps = has_maps || synthesize_maps_of_thread(synthesis, pid, *tid);
	}
	vec_free(&threads);
}
