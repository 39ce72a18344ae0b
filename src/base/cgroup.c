#include "base/cgroup.h"

#include <mntent.h>
#include <stdio.h>

#include "base/file.h"

int cgroup_open_root(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent *mount;
	int root = -1;

	while (mounts && (mount = getmntent(mounts))) {
		bool has_controller =
			strcmp(mount->mnt_type, "cgroup") == 0 && hasmntopt(mount, "perf_event");

		if (has_controller || (root < 0 && strcmp(mount->mnt_type, "cgroup2") == 0)) {
			file_close(&root);
			root = open(mount->mnt_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
		}
	}
	if (mounts)
		endmntent(mounts);
	return root;
}

uint64_t cgroup_id(int dir, const char *path)
{
	union {
		struct file_handle handle;
		uint8_t room[sizeof(struct file_handle) + sizeof(uint64_t)];
	} found = { .handle.handle_bytes = sizeof(uint64_t) };
	int mount;

	if (name_to_handle_at(dir, path, &found.handle, &mount, AT_EMPTY_PATH))
		return 0;
	return load_u64(found.room + sizeof(struct file_handle));
}
