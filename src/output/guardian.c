#include "output/guardian.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "format/container.h"

struct charge {
	const struct destination *destination;
	const struct ledger *ledger;
};

/* A fatal signal ends a write() between two pages, wherever that is in a record. */
static void cut_back(int dir, const struct ledger_entry *file)
{
	int fd = openat(dir, file->name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd >= 0 && fstat(fd, &status) == 0 && (uint64_t)status.st_size > file->whole_length)
		(void)!ftruncate(fd, (off_t)file->whole_length);
	file_close(&fd);
}

static void mend(const struct destination *destination, const struct ledger *ledger)
{
	struct error unheard;

	if (destination->form == FORM_FILE) {
		container_seal_file(destination->fd, ledger->files[0].whole_length, NULL);
	} else {
		for (size_t i = 0; i < ledger->file_count; i++)
			cut_back(destination->fd, &ledger->files[i]);
		unlinkat(destination->fd, HEADER_DRAFT_FILE, 0);
	}
	destination_publish(destination, &unheard);
}

static void stand_guard(int fd, void *context)
{
	const struct charge *charge = context;
	char unused;

	setsid(); /* out of reach of a kill of the process group */
	/* The socket closes with the recorder's last thread, so no write is still under way. */
	while (read(fd, &unused, 1) < 0 && errno == EINTR)
		;
	if (charge->ledger->duty == DUTY_DISCARD)
		destination_discard(charge->destination);
	else if (charge->ledger->duty == DUTY_MEND)
		mend(charge->destination, charge->ledger);
}

int guardian_start(struct guardian *guardian, const struct destination *destination,
		   size_t most_files, struct error *error)
{
	const int kept_fds[] = { destination->fd, destination->parent };
	size_t size = sizeof(struct ledger) + most_files * sizeof(struct ledger_entry);
	void *ledger = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int err;

	if (ledger == MAP_FAILED)
		return fail_memory(error);
	*guardian = (struct guardian){ .ledger = ledger, .ledger_size = size };
	err = helper_start(&guardian->process, "tail-guardian", kept_fds, ARRAY_SIZE(kept_fds),
			   stand_guard, &(struct charge){ destination, ledger });
	return err ? fail(error, -err, "cannot start the guardian process: %s", strerror(-err)) : 0;
}

uint64_t *guardian_watch(struct guardian *guardian, const char *name)
{
	struct ledger_entry *file = &guardian->ledger->files[guardian->ledger->file_count++];

	snprintf(file->name, sizeof(file->name), "%s", name);
	return &file->whole_length;
}

void guardian_assign(struct guardian *guardian, enum guardian_duty duty)
{
	if (guardian->ledger)
		guardian->ledger->duty = duty;
}

void guardian_stop(struct guardian *guardian)
{
	helper_stop(&guardian->process);
	if (guardian->ledger)
		munmap(guardian->ledger, guardian->ledger_size);
	guardian->ledger = NULL;
}
