#include <stdio.h>
#include <unistd.h>

#include "report/symbols.h"

/* A line is: ADDRESS TYPE NAME, and for a module a tab and [MODULE]. */
struct line {
	uint64_t address;
	char type;
	const char *name, *module;
};

static bool parse_line(char *text, struct line *line)
{
	char *rest;

	line->address = strtoull(text, &rest, 16);
	if (strnlen(rest, 4) < 4)
		return false;
	line->type = rest[1];
	rest += 3;
	line->name = strsep(&rest, "\t\n");
	line->module = rest && rest[0] == '[' ? strsep(&rest, "]") + 1 : NULL;
	return true;
}

static bool belongs_to(const struct line *line, const char *module)
{
	return module ? line->module && strcmp(line->module, module) == 0 : !line->module;
}

/* Any other symbol reaches to the next. */
static bool is_end_of_code(const char *name)
{
	return strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0;
}

bool symbols_add_kallsyms(struct symbols *symbols, int fd, const char *module, const char *anchor,
			  uint64_t base)
{
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	char text[1024];

	while (file && fgets(text, sizeof(text), file)) {
		struct line line;

		if (!parse_line(text, &line) || !line.address || !belongs_to(&line, module))
			continue;

		if (anchor && strcmp(line.name, anchor) == 0)
			base = line.address;
		/* Of several at one address, the last is the function, and the others mark a place.
		 */
		if (strchr("tTwW", line.type))
			symbols_add(symbols, line.address, is_end_of_code(line.name), UINT64_MAX,
				    line.name, (uint32_t)symbols->list.count);
	}
	if (file)
		fclose(file);
	else if (fd >= 0)
		close(fd);
	if (!base)
		symbols->list.count = 0;
	vec_for_each(symbol, &symbols->list)
		symbol->start -= base;
	return symbols->list.count;
}
