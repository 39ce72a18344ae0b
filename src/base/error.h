/*
 * Errors have one shape: a function returns -errno and, if it takes a struct error, describes the
 * failure there. Callers pass both up untouched, and the top reports once.
 */
#pragma once

#include <errno.h>

#include "base/macros.h"

struct error {
	char text[1024]; /* the object and the cause */
	char hint[512]; /* what would work; may be empty */
};

void error_describe(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* Appends the text of errno, and returns errno. */
int error_describe_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
void error_hint(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* Puts "CONTEXT: " before the text. */
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

static inline int error_code(int number)
{
	int code = -number;

	return code < 0 ? code : -EIO;
}

/* Macros, so that the compiler and the analyzer see that the result is never 0. */
#define fail(error, number, ...) (error_describe(error, __VA_ARGS__), error_code(number))
#define fail_errno(error, ...) error_code(error_describe_errno(error, __VA_ARGS__))
#define fail_memory(error) fail(error, ENOMEM, "out of memory")
