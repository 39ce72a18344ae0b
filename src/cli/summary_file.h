/* The file of `record --summary`. "-" is standard output. */
#pragma once

#include "cli/digest.h"

/* Finds out now, not after a day's job, and leaves everything as it was. */
int summary_file_check(const char *path, const char *output, struct error *error);
int summary_file_write(const char *path, const struct digest *digest, struct error *error);
