#include "symbol/jit_map.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

#define MAP_SIZE_MAX (512 * MIB)
#define FILE_TIME_GRAIN SECOND /* some file systems keep no finer times */
#define START_TIME_FIELD 22 /* of /proc/PID/stat, where the name is the second */
#define ADDRESS_SPACE ((uint64_t)1 << 57)
#if defined(__aarch64__)
#define MACHINE EM_AARCH64
#else
#define MACHINE EM_X86_64
#endif

enum section_number {
	SECTION_TEXT = 1,
	SECTION_SYMBOLS,
	SECTION_NAMES,
	SECTION_COUNT,
};

static const char section_names[] = "\0.text\0.symtab\0.strtab";

/* The last number on a line of /proc/PID/status. */
static bool last_number(const char *status, const char *label, unsigned long *number)
{
	const char *line = strstr(status, label), *end = line ? strchr(line + 1, '\n') : NULL;
	const char *tab = end ? memrchr(line, '\t', (size_t)(end - line)) : NULL;

	*number = tab ? strtoul(tab, NULL, 10) : 0;
	return tab;
}

uint64_t jit_process_start(pid_t pid)
{
	char path[32], line[1024];
	const char *at;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	at = file_read_text(AT_FDCWD, path, line, sizeof(line)) < 0 ? NULL : strrchr(line, ')');
	for (int field = 2; at && field < START_TIME_FIELD; field++)
		at = strchr(at + 1, ' ');
	if (!at)
		return 0;
	return clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME) +
	       strtoull(at, NULL, 10) * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

bool jit_map_is_stale(int fd, uint64_t started_at)
{
	struct stat status;

	return fstat(fd, &status) == 0 &&
	       to_nanoseconds(status.st_mtim) + FILE_TIME_GRAIN < started_at;
}

bool jit_place_find(struct jit_place *place, pid_t pid)
{
	unsigned long own_pid = 0, owner = 0;
	struct buffer status = { 0 };
	char path[48];
	bool is_known;

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	is_known = file_read(AT_FDCWD, path, &status) == 0 &&
		   last_number((const char *)status.bytes, "\nUid:", &owner);
	if (is_known && !last_number((const char *)status.bytes, "\nNSpid:", &own_pid))
		own_pid = (unsigned long)pid;
	buffer_free(&status);
	snprintf(path, sizeof(path), "/proc/%d/root/tmp", pid);
	*place = (struct jit_place){
		.folder = is_known ? open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1,
		.pid = (pid_t)own_pid,
		.owner = (uid_t)owner,
		.started_at = jit_process_start(pid),
	};
	return place->folder >= 0;
}

int jit_map_open(const struct jit_place *place)
{
	struct stat status;
	char name[32];
	int located, fd = -1;

	snprintf(name, sizeof(name), "perf-%d.map", place->pid);
	located = openat(place->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (located >= 0 && fstat(located, &status) == 0 && status.st_uid == place->owner &&
	    !jit_map_is_stale(located, place->started_at))
		fd = file_open_regular(located);
	file_close(&located);
	return fd;
}

int jit_map_read(int fd, struct buffer *text)
{
	struct stat status;
	uint8_t *room;
	ssize_t got;

	if (fstat(fd, &status))
		return error_code(errno);
	if ((size_t)status.st_size > MAP_SIZE_MAX)
		return -EFBIG;
	room = buffer_reserve(text, (size_t)status.st_size + 1);
	got = room ? file_read_at(fd, room, (size_t)status.st_size, 0) : -ENOMEM;
	if (got < 0)
		return (int)got;
	room[got] = '\0';
	text->size += (size_t)got;
	return 0;
}

static void put_symbol(const char *line, const char *end, struct buffer *symbols,
		       struct buffer *names)
{
	Elf64_Sym symbol = { .st_name = (uint32_t)names->size,
			     .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
			     .st_shndx = SECTION_TEXT };
	char *at;

	symbol.st_value = strtoull(line, &at, 16);
	symbol.st_size = strtoull(at, &at, 16);
	if (at >= end - 1 || !symbol.st_value || !symbol.st_size)
		return;
	buffer_put(symbols, &symbol, sizeof(symbol));
	buffer_put(names, at + 1, (size_t)(end - at - 1));
	buffer_put_zeros(names, 1);
}

static void put_headers(struct buffer *elf, size_t symbols_size, size_t names_size)
{
	const Elf64_Phdr segment = { .p_type = PT_LOAD,
				     .p_flags = PF_R | PF_X,
				     .p_memsz = ADDRESS_SPACE };
	const uint64_t start =
		sizeof(Elf64_Ehdr) + sizeof(segment) + SECTION_COUNT * sizeof(Elf64_Shdr);
	const Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = MACHINE,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(header),
		.e_shoff = sizeof(header) + sizeof(segment),
		.e_ehsize = sizeof(header),
		.e_phentsize = sizeof(segment),
		.e_phnum = 1,
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = SECTION_COUNT,
		.e_shstrndx = SECTION_NAMES,
	};
	const Elf64_Shdr sections[SECTION_COUNT] = {
		[SECTION_TEXT] = { 1, SHT_NOBITS, SHF_ALLOC | SHF_EXECINSTR,
				   .sh_size = ADDRESS_SPACE },
		[SECTION_SYMBOLS] = { 7, SHT_SYMTAB, 0, 0, start, symbols_size, SECTION_NAMES, 1, 8,
				      sizeof(Elf64_Sym) },
		[SECTION_NAMES] = { 15, SHT_STRTAB, 0, 0, start + symbols_size, names_size },
	};

	buffer_put(elf, &header, sizeof(header));
	buffer_put(elf, &segment, sizeof(segment));
	buffer_put(elf, sections, sizeof(sections));
}

void jit_map_to_elf(const char *text, struct buffer *elf)
{
	struct buffer symbols = { 0 }, names = { 0 };

	buffer_put_zeros(&symbols, sizeof(Elf64_Sym));
	buffer_put(&names, section_names, sizeof(section_names));
	/* A last line without its end is still being written. */
	for (const char *end; (end = strchr(text, '\n')); text = end + 1)
		put_symbol(text, end, &symbols, &names);
	put_headers(elf, symbols.size, names.size);
	buffer_put_buffer(elf, &symbols);
	buffer_put_buffer(elf, &names);
	buffer_free(&symbols);
	buffer_free(&names);
}

bool jit_may_be_in(const char *path)
{
	static const char *const starts[] = { "//anon", "/dev/zero", "/anon_hugepage",
					      "[heap]", "[stack",    "/SYSV" };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (text_starts_with(path, starts[i]))
			return true;
	return false;
}
