#include "report/report.h"

static int take_stack(void *context, const struct grain *grain, struct symbol *const *frames)
{
	struct report *report = context;
	struct profile *profile = &report->profiles.items[grain->profile];
	uint32_t functions[1 + STACK_DEPTH_MAX];

	functions[0] = grain->task;
	for (uint32_t i = 0; i < grain->depth; i++) {
		functions[grain->depth - i] = functions_of_symbol(&report->functions, frames[i]);
		if (!functions[grain->depth - i])
			return -ENOMEM;
	}
	profile->cut_samples += grain->is_cut;
	return profile_add(profile, functions, 1 + grain->depth, grain->weight);
}

int report_init(struct report *report, const struct report_setup *setup, struct error *error)
{
	int err;

	*report = (struct report){ *setup, .from = setup->selection->from,
				   .to = setup->selection->to, .rank = -1 };
	err = gallery_init(&report->gallery, setup->cache, setup->paths);
	if (!err)
		err = mill_start(&report->mill, report->gallery.nowhere, take_stack, report);
	return err ? fail(error, -err, "cannot start unwinding: %s", strerror(-err)) : 0;
}

int report_profile_of(struct report *report, const char *event)
{
	struct profile *profile;

	vec_for_each(known, &report->profiles)
		if (strcmp(known->event, event) == 0)
			return (int)(known - report->profiles.items);
	profile = vec_push(&report->profiles);
	if (!profile)
		return -ENOMEM;
	*profile = (struct profile){ strdup(event), strcmp(event, OFF_CPU_EVENT) == 0 };
	report->profiles.count -= !profile->event;
	return profile->event ? (int)(report->profiles.count - 1) : -ENOMEM;
}

int report_close_rank(struct report *report)
{
	int err = 0;

	vec_for_each(profile, &report->profiles)
		err |= profile_close_rank(profile, report->rank);
	return err ? -ENOMEM : 0;
}

int report_finish(struct report *report, struct error *error)
{
	int err = report_close_rank(report) | functions_order(&report->functions);
	size_t kept = 0;

	vec_for_each(profile, &report->profiles) {
		if (!profile->amount.samples) {
			profile_free(profile);
			continue;
		}
		err |= profile_finish(profile, &report->functions);
		report->profiles.items[kept++] = *profile;
	}
	report->profiles.count = kept;
	heat_sort(&report->heat);
	return err ? fail_memory(error) : 0;
}

void report_free(struct report *report)
{
	mill_stop(report->mill);
	vec_for_each(profile, &report->profiles)
		profile_free(profile);
	vec_free(&report->profiles);
	functions_free(&report->functions);
	gallery_free(&report->gallery);
	heat_free(&report->heat);
	free(report->verdict.command);
	free(report->verdict.host);
	strings_free(&report->verdict.damage);
	strings_free(&report->verdict.advice);
}
