#include "report/gallery.h"

int gallery_init(struct gallery *gallery, const char *cache)
{
	*gallery = (struct gallery){ .cache = cache };
	elf_version(EV_CURRENT);
	gallery->nowhere =
		gallery_get(gallery, &(struct image_origin){ IMAGE_NONE, "", .recording = "" });
	return gallery->nowhere ? 0 : -ENOMEM;
}

/* An id says all. Without one, it matters where and by whom the image was found. */
static uint64_t key_of(const struct image_origin *origin)
{
	bool has_id = origin->id.size;
	const uint64_t parts[] = {
		origin->kind,
		map_hash(origin->path, strlen(origin->path)),
		has_id ? map_hash(origin->id.bytes, origin->id.size)
		       : map_hash(&origin->identity, sizeof(origin->identity)),
		has_id ? origin->recording[0] != '\0'
		       : map_hash(origin->recording, strlen(origin->recording)),
		has_id ? 0 : (uint64_t)origin->pid ^ origin->base,
		(uint64_t)origin->is_of_this_host << 1 | origin->is_of_this_boot,
	};

	return map_hash(parts, sizeof(parts));
}

struct image *gallery_get(struct gallery *gallery, const struct image_origin *origin)
{
	uint64_t key = key_of(origin);
	size_t place = map_get(&gallery->places, key);
	struct image *image;

	if (place < gallery->images.count)
		return gallery->images.items[place];
	image = image_new(origin);
	if (image && vec_add(&gallery->images, image)) {
		image_free(image);
		return NULL;
	}
	return image && map_set(&gallery->places, key, gallery->images.count - 1) == 0 ? image
										       : NULL;
}

void gallery_free(struct gallery *gallery)
{
	vec_for_each(image, &gallery->images)
		image_free(*image);
	vec_free(&gallery->images);
	map_free(&gallery->places);
}
