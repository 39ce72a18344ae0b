/* Messages on stderr, a line each, with control characters escaped. For the main thread only. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum log_level {
	LOG_QUIET, /* errors, and the word that samples were lost */
	LOG_NORMAL,
	LOG_VERBOSE,
};

void log_set_level(enum log_level level);
bool log_shows(enum log_level level);
void log_at(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);
void log_error(const struct error *error);

#define log_note(...) log_at(LOG_NORMAL, __VA_ARGS__)
#define log_warning(...) log_at(LOG_NORMAL, "warning: " __VA_ARGS__)
#define log_detail(...) log_at(LOG_VERBOSE, __VA_ARGS__)

/* A line that rewrites itself, for a foreground process on a terminal. Any message erases it. */
bool log_has_status_line(void);
void log_status_line(const char *format, ...) PRINTF_LIKE(1, 2);
void log_erase_status_line(void);
