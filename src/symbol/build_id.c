#include "symbol/build_id.h"

#ifdef HAVE_LIBELF

#include <gelf.h>
#include <sys/auxv.h>

#include "base/file.h"
#include "base/macros.h"

#define NOTES_SIZE_MAX (64 * KIB)
#define SEGMENTS_MAX 256

/* Each note is: name size, value size, type, name, value. */
static bool find_in_notes(const void *bytes, size_t size, size_t alignment, struct build_id *id)
{
	struct cursor notes = cursor_over(bytes, size);

	while (notes.left && !notes.overran) {
		size_t name_size = cursor_u32(&notes), value_size = cursor_u32(&notes),
		       type = cursor_u32(&notes);
		const char *name =
			cursor_take(&notes, align_up(sizeof(GElf_Nhdr) + name_size, alignment) -
						    sizeof(GElf_Nhdr));
		const void *value = cursor_take(&notes, value_size);

		if (name && value && value_size && type == NT_GNU_BUILD_ID &&
		    name_size == sizeof("GNU") && memcmp(name, "GNU", name_size) == 0) {
			*id = (struct build_id){ .size = (uint8_t)MIN(value_size,
								      BUILD_ID_SIZE_MAX) };
			memcpy(id->bytes, value, id->size);
			return true;
		}
		cursor_take(&notes, align_up(value_size, alignment) - value_size);
	}
	return false;
}

/* By segments, which survive stripping. Ends `elf`, which may be NULL. */
static bool find_in_elf(Elf *elf, struct build_id *id)
{
	bool found = false;
	GElf_Phdr segment;

	for (int i = 0; elf && !found && i < SEGMENTS_MAX && gelf_getphdr(elf, i, &segment); i++) {
		Elf_Data *notes;

		if (segment.p_type != PT_NOTE || segment.p_filesz > NOTES_SIZE_MAX)
			continue;
		notes = elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz,
					     ELF_T_BYTE);
		found = notes && find_in_notes(notes->d_buf, notes->d_size,
					       segment.p_align == 8 ? 8 : 4, id);
	}
	elf_end(elf);
	return found;
}

bool build_ids_are_supported(void)
{
	return elf_version(EV_CURRENT) != EV_NONE;
}

bool build_id_of_file(int fd, struct build_id *id)
{
	/* Read, not mapped: its owner could truncate it under us. */
	return find_in_elf(elf_begin(fd, ELF_C_READ, NULL), id);
}

bool build_id_of_kernel(struct build_id *id)
{
	struct buffer notes = { 0 };
	bool found = file_read(AT_FDCWD, "/sys/kernel/notes", &notes) == 0 &&
		     find_in_notes(notes.bytes, notes.size, 4, id);

	buffer_free(&notes);
	return found;
}

bool build_id_of_vdso(struct build_id *id, const void **image, size_t *size)
{
	Elf64_Ehdr *header =
		(Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); /* NOLINT(performance-no-int-to-ptr) */

	if (!header)
		return false;
	*image = header;
	*size = header->e_shoff +
		(size_t)header->e_shnum * header->e_shentsize; /* the section table is last */
	return find_in_elf(elf_memory((char *)header, *size), id);
}

#else

bool build_ids_are_supported(void)
{
	return false;
}

bool build_id_of_file(int fd, struct build_id *id)
{
	return false;
}

bool build_id_of_kernel(struct build_id *id)
{
	return false;
}

bool build_id_of_vdso(struct build_id *id, const void **image, size_t *size)
{
	return false;
}

#endif
