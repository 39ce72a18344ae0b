/* Names and paths are arbitrary bytes; these keep them text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "base/macros.h"

/* The length of the printable UTF-8 character at `text`, or 0 for a control or a stray byte. */
size_t text_printable_length(const char *text);
/* Writes `text` with every other byte as \xNN. */
void text_print(FILE *out, const char *text);
/* Cuts white space off both ends, in place. */
char *text_trim(char *text);
bool text_starts_with(const char *text, const char *prefix);
/* As much as fits into `size` bytes. */
void text_append(char *text, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);
