/* Numbers as people type and read them. Parsers take the whole text or return false. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Decimal, or hexadecimal after 0x. No sign, no spaces. */
bool parse_number(const char *text, uint64_t *number);
/* A number with B, K, M or G after it, in either case; K is 1,024. */
bool parse_size(const char *text, uint64_t *bytes);
/* A decimal fraction such as 2 or 0.5; `rest` is what follows it. */
bool parse_fraction(const char *text, double *value, const char **rest);

/* From 1ms: a fraction with ms, s, m, h or d after it, or nothing for seconds. */
bool parse_duration(const char *text, uint64_t *nanoseconds);

/* Returned by value, so that several fit in one printf: format_size(n).text. */
struct short_text {
	char text[32];
};

struct short_text format_size(uint64_t bytes); /* 1.5 MiB */
struct short_text format_count(uint64_t count); /* 1,234,567 */

static inline double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
