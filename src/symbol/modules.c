#include "symbol/modules.h"

#include <stdio.h>

#include "base/file.h"

/* NAME SIZE USERS DEPENDENTS STATE ADDRESS [TAINTS] */
static void add_module(struct modules *modules, char *line, bool with_id)
{
	const char *fields[6] = { 0 };
	struct module module = { 0 };
	char notes[128];

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = strsep(&line, " ");
	module.address = fields[5] ? strtoull(fields[5], NULL, 16) : 0;
	if (!module.address)
		return;
	module.size = strtoull(fields[1], NULL, 10);
	snprintf(module.name, sizeof(module.name), "[%s]", fields[0]);
	snprintf(notes, sizeof(notes), "/sys/module/%s/notes/.note.gnu.build-id", fields[0]);
	if (with_id)
		build_id_of_notes(notes, &module.id);
	if (vec_push(modules))
		modules->items[modules->count - 1] = module;
}

static int compare_addresses(const void *a, const void *b)
{
	uint64_t first = ((const struct module *)a)->address,
		 second = ((const struct module *)b)->address;

	return (first > second) - (first < second);
}

void modules_list(struct modules *modules, bool with_ids)
{
	struct buffer text = { 0 };

	if (file_read(AT_FDCWD, "/proc/modules", &text) == 0)
		for (char *rest = (char *)text.bytes; rest;)
			add_module(modules, strsep(&rest, "\n"), with_ids);
	buffer_free(&text);
	if (modules->count)
		qsort(modules->items, modules->count, sizeof(struct module), compare_addresses);
	/* Since Linux 6.4 the size includes data that lies elsewhere, so texts would seem to
	 * overlap. */
	for (size_t i = 1; i < modules->count; i++)
		modules->items[i - 1].size =
			MIN(modules->items[i - 1].size,
			    modules->items[i].address - modules->items[i - 1].address);
}
