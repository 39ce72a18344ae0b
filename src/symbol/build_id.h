/* GNU build ids, by which readers tell a binary from another of the same name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BUILD_ID_SIZE_MAX 20

struct build_id {
	uint8_t bytes[BUILD_ID_SIZE_MAX];
	uint8_t size;
};

/* False in a build without libelf, where no file has an id. */
bool build_ids_are_supported(void);

/* These return false if there is none. */
bool build_id_of_file(int fd, struct build_id *id);
bool build_id_of_kernel(struct build_id *id);
/* Also gives the image, which is the same in every 64-bit process. */
bool build_id_of_vdso(struct build_id *id, const void **image, size_t *size);
