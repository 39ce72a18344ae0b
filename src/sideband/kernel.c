#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "sideband/synthesis.h"

struct text_range {
	uint64_t start, end;
	const char *start_symbol;
};

static void put_kernel_map(struct synthesis *synthesis, uint64_t start, uint64_t size,
			   uint64_t offset, const char *name)
{
	struct buffer *out = &synthesis->records;
	size_t record = record_begin(out, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);

	buffer_put_u32(out, UINT32_MAX); /* pid -1: the host's kernel */
	buffer_put_u32(out, 0);
	buffer_put_u64(out, start);
	buffer_put_u64(out, size);
	buffer_put_u64(out, offset);
	buffer_put_text(out, name);
	record_end(out, record, synthesis->trailer_size);
}

/* Physical addresses, but their distance is that of _stext and _etext or more. 0 unless we are
 * root. */
static uint64_t code_size_from_iomem(void)
{
	struct buffer iomem = { 0 };
	uint64_t size = 0;

	if (file_read(AT_FDCWD, "/proc/iomem", &iomem) == 0) {
		char *text = (char *)iomem.bytes, *line = strstr(text, " : Kernel code\n");
		uint64_t first, last;

		while (line && line > text && line[-1] != '\n')
			line--;
		first = line ? strtoull(line, &line, 16) : 0;
		last = first ? strtoull(line + 1, NULL, 16) : 0;
		size = last > first ? last + 1 - first : 0;
	}
	buffer_free(&iomem);
	return size;
}

/* _etext is near the end of kallsyms, which takes the kernel 50 ms to print; the start comes first.
 */
static void find_text(FILE *kallsyms, uint64_t code_size, struct text_range *text)
{
	uint64_t code_start = 0;
	char line[1024];

	while (!text->end && fgets(line, sizeof(line), kallsyms)) {
		char *rest;
		uint64_t address = strtoull(line, &rest, 16);
		const char *name = rest + strnlen(rest, 3);

		if (strcmp(name, "_text\n") == 0) {
			*text = (struct text_range){ address, 0, "_text" };
		} else if (strcmp(name, "_stext\n") == 0) {
			code_start = address;
			if (!text->start_symbol)
				*text = (struct text_range){ address, 0, "_stext" };
		} else if (strcmp(name, "_etext\n") == 0) {
			text->end = address;
		} else if (code_start && code_size && address > code_start) {
			text->end = code_start + code_size;
		}
		if (text->start_symbol && !text->start)
			return; /* hidden */
	}
}

/* NAME SIZE USERS DEPENDENTS STATE ADDRESS [TAINTS] */
static void put_module(struct synthesis *synthesis, char *line)
{
	const char *fields[6] = { 0 };
	uint64_t address;
	char name[128];

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = strsep(&line, " ");
	address = fields[5] ? strtoull(fields[5], NULL, 16) : 0;
	if (!address)
		return;
	snprintf(name, sizeof(name), "[%s]", fields[0]);
	put_kernel_map(synthesis, address, strtoull(fields[1], NULL, 10), 0, name);
}

static void put_modules(struct synthesis *synthesis)
{
	struct buffer modules = { 0 };

	if (file_read(AT_FDCWD, "/proc/modules", &modules) == 0)
		for (char *rest = (char *)modules.bytes; rest;)
			put_module(synthesis, strsep(&rest, "\n"));
	buffer_free(&modules);
}

bool synthesize_kernel(struct synthesis *synthesis)
{
	FILE *kallsyms = fopen("/proc/kallsyms", "re");
	struct text_range text = { 0 };
	char name[64];

	if (kallsyms) {
		find_text(kallsyms, code_size_from_iomem(), &text);
		fclose(kallsyms);
	}
	if (!text.start || text.end <= text.start)
		return false;
	/* The symbol and its address let a reader undo the kernel's randomized placement. */
	snprintf(name, sizeof(name), "[kernel.kallsyms]%s", text.start_symbol);
	put_kernel_map(synthesis, text.start, text.end - text.start, text.start, name);
	put_modules(synthesis);
	return true;
}
