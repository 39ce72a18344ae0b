#include "sideband/synthesis.h"

#include <sys/mman.h>

void synthesis_end_record(struct synthesis *synthesis, size_t record)
{
	const struct sample_layout *layout = &synthesis->style.layout;
	struct buffer *out = &synthesis->records;

	record_end(out, record, layout->trailer_size);
	if (layout->trailer.time)
		buffer_patch(out, out->size - layout->trailer.time, &synthesis->time,
			     sizeof(synthesis->time));
}

void synthesis_free(struct synthesis *synthesis)
{
	buffer_free(&synthesis->records);
	map_free(&synthesis->id_places);
	vec_free(&synthesis->ids);
}

static void put_identity(struct buffer *out, const struct mapping *mapping)
{
	if (mapping->id.size) {
		buffer_put(out, (uint8_t[4]){ mapping->id.size }, 4);
		buffer_put(out, mapping->id.bytes, sizeof(mapping->id.bytes));
		return;
	}
	buffer_put_u32(out, mapping->major);
	buffer_put_u32(out, mapping->minor);
	buffer_put_u64(out, mapping->inode);
	buffer_put_u64(out, 0); /* the inode's generation is not in /proc */
}

void synthesize_mapping(struct synthesis *synthesis, const struct mapping *mapping)
{
	bool is_kernel = mapping->pid < 0;
	/* Only since perf 5.12 do readers take an MMAP2 record for the kernel. */
	bool is_short = is_kernel && !mapping->id.size;
	uint16_t misc = (is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER) |
			(mapping->protection & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA) |
			(mapping->id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0);
	struct buffer *out = &synthesis->records;
	size_t record = record_begin(out, is_short ? PERF_RECORD_MMAP : PERF_RECORD_MMAP2, misc);

	buffer_put_u32(out, (uint32_t)mapping->pid);
	buffer_put_u32(out, is_kernel ? 0 : (uint32_t)mapping->pid);
	buffer_put_u64(out, mapping->start);
	buffer_put_u64(out, mapping->end - mapping->start);
	buffer_put_u64(out, mapping->offset);
	if (!is_short) {
		put_identity(out, mapping);
		buffer_put_u32(out, mapping->protection);
		buffer_put_u32(out, mapping->flags);
	}
	buffer_put_text(out, mapping->path);
	synthesis_end_record(synthesis, record);
}
