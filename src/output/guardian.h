/* The process that outlives a killed recorder and leaves its recording readable. */
#pragma once

#include "base/helper.h"
#include "output/destination.h"

enum guardian_duty {
	DUTY_DISCARD, /* the job has not started */
	DUTY_MEND, /* publish, and cut each file back to whole records */
	DUTY_NONE,
};

/* Memory that both processes map. The guardian reads it once the recorder is gone. */
struct ledger {
	enum guardian_duty duty;
	size_t file_count;
	struct ledger_entry {
		_Alignas(CACHE_LINE) uint64_t whole_length;
		char name[24]; /* empty for a single file */
	} files[];
};

struct guardian {
	struct helper process;
	struct ledger *ledger;
	size_t ledger_size;
};

int guardian_start(struct guardian *guardian, const struct destination *destination,
		   size_t most_files, struct error *error);
/* Enters a file, and returns where to keep its length. */
uint64_t *guardian_watch(struct guardian *guardian, const char *name);
void guardian_assign(struct guardian *guardian, enum guardian_duty duty);
/* It does its duty, if it has one, before this returns. */
void guardian_stop(struct guardian *guardian);
