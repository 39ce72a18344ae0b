#include "read/repair.h"

#include "base/log.h"
#include "cli/command.h"
#include "cli/options.h"

static const struct option_table table = {
	.usage = "perfstream repair PATH...\n\nCuts a torn last record from each file, and "
		 "finishes a single file.",
};

static int repair(const char *path)
{
	struct strings changes = { 0 };
	struct error error;
	int err = repair_recording(path, &changes, &error);

	vec_for_each(change, &changes)
		log_note("%s", *change);
	if (err)
		log_error(&error);
	else if (!changes.count)
		log_note("%s: nothing to repair", path);
	strings_free(&changes);
	return err;
}

int command_repair(int argc, char **argv)
{
	struct error error;
	int first = options_parse(&table, NULL, argc, argv, &error), status = 0;

	if (first == argc)
		first = fail(&error, EINVAL, "repair needs the path of a recording");
	if (first < 0)
		log_error(&error);
	if (first <= OPTIONS_SHOWED_HELP)
		return first ? EXIT_OWN_FAILURE : 0;
	for (int i = first; i < argc; i++)
		if (repair(argv[i]))
			status = EXIT_OWN_FAILURE;
	return status;
}
