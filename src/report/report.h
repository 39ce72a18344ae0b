/* Recordings, read into profiles. Memory grows with their distinct stacks, not with their samples.
 */
#pragma once

#include "base/json.h"
#include "read/selection.h"
#include "read/series.h"
#include "read/summary.h"
#include "report/heat.h"
#include "report/mill.h"
#include "report/profile.h"

/* What `info` would say of all the recordings. */
struct verdict {
	size_t recordings, incomplete;
	uint64_t samples, lost;
	char *command, *host; /* of the first; NULL if unknown */
	struct strings damage, advice;
};

struct report_setup {
	struct selection *selection;
	const char *cache; /* perf's, or NULL */
	bool has_many_ranks; /* so the rows of the heat map are ranks, and not CPUs */
	/* After each recording. It fills in the verdict. */
	int (*judge)(struct verdict *verdict, const char *path, const struct summary *summary);
	/* Now and then, with the share of the recording that has been read. It may be NULL. */
	void (*tick)(void *context, const struct series *series);
	void *context;
};

struct report {
	struct report_setup setup;
	struct gallery gallery;
	struct functions functions;
	VEC(struct profile) profiles; /* after report_finish(), only those with samples */
	struct heat heat;
	struct verdict verdict;
	struct mill *mill;
	struct time_bound from, to; /* as they were given */
	uint64_t run; /* of the last recording: pieces of one share it */
	int rank;
	bool lacks_user_stacks;
};

/* report_free() is needed whatever this returns. */
int report_init(struct report *report, const struct report_setup *setup, struct error *error);
/* "-" is standard input. The pieces of a run should follow each other. */
int report_read(struct report *report, char *path, struct error *error);
int report_finish(struct report *report, struct error *error);
void report_free(struct report *report);

/* For reading.c. */
int report_take_stack(void *report, const struct grain *grain, struct symbol *const *frames);
/* The place of the profile of that name, which is added if it is new; -ENOMEM. */
int report_profile_of(struct report *report, const char *event);
int report_close_rank(struct report *report);

/* caveats.c: sentences on what is unknown or cut in a profile, and why. */
int report_list_caveats(const struct report *report, const struct profile *profile,
			struct strings *caveats);

/* The views: table.c, folded.c and page.c. */
int report_print_table(const struct report *report, size_t most_rows, FILE *out);
void report_print_folded(const struct report *report, FILE *out);
int report_print_page(const struct report *report, FILE *out);
