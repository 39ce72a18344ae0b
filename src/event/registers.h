/* The registers that samples can hold on this architecture, as attr masks. */
#pragma once

#include "base/error.h"

uint64_t registers_all(void);
/* The least that DWARF unwinding starts from. */
uint64_t registers_for_unwinding(void);
/* What a frame-pointer chain misses: a leaf function's caller may be only in the link register. */
uint64_t registers_for_frame_pointers(void);
/* Names between commas; NULL for all. */
int registers_parse(const char *list, uint64_t *mask, struct error *error);
