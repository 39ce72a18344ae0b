#include "base/text.h"

#include <ctype.h>

#include "base/macros.h"

size_t text_printable_length(const char *text)
{
	static const uint32_t smallest[] = { 0, 0, 0xa0, 0x800,
					     0x10000 }; /* 0x80-0x9f control too */
	const unsigned char *bytes = (const unsigned char *)text;
	size_t length;
	uint32_t point;

	if (bytes[0] < 0x80)
		return bytes[0] >= 0x20 && bytes[0] != 0x7f;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;
	length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	point = bytes[0] & (0x7fu >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (bytes[i] & 0x3f);
	}
	if (point < smallest[length] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
		return 0;
	return length;
}

void text_print(FILE *out, const char *text)
{
	while (*text) {
		size_t length = text_printable_length(text);

		if (length)
			fwrite(text, 1, length, out);
		else
			fprintf(out, "\\x%02x", (unsigned char)*text);
		text += MAX(length, 1);
	}
}

char *text_trim(char *text)
{
	static const char blanks[] = " \t\r\n\v\f";
	char *end = strchr(text, '\0');

	while (end > text && strchr(blanks, end[-1]))
		*--end = '\0';
	return text + strspn(text, blanks);
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

#define LONGEST_WORD (sizeof(((struct suggestion *)0)->best) - 1)

/* Levenshtein's distance, ignoring case, keeping one row of the table. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t row[LONGEST_WORD + 1], length = strlen(b);

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (size_t i = 0; a[i]; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			bool same =
				tolower((unsigned char)a[i]) == tolower((unsigned char)b[j - 1]);
			size_t replaced = diagonal + !same;

			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

void suggestion_start(struct suggestion *suggestion, const char *word)
{
	size_t too_far = MIN(strlen(word) / 3, 3) + 2;

	*suggestion = (struct suggestion){ .word = word, .distance = too_far };
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
	size_t distance;

	if (strlen(candidate) > LONGEST_WORD || strlen(suggestion->word) > LONGEST_WORD)
		return;
	distance = edit_distance(suggestion->word, candidate);
	if (distance < suggestion->distance) {
		suggestion->distance = distance;
		snprintf(suggestion->best, sizeof(suggestion->best), "%s", candidate);
	}
}
