/* Names and paths are arbitrary bytes; these keep them text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* The length of the printable UTF-8 character at `text`, or 0 for a control or a stray byte. */
size_t text_printable_length(const char *text);
/* Writes `text` with every other byte as \xNN. */
void text_print(FILE *out, const char *text);
/* Cuts white space off both ends, in place. */
char *text_trim(char *text);
bool text_starts_with(const char *text, const char *prefix);

/* Finds the candidate that a misspelt word most likely meant. */
struct suggestion {
	const char *word;
	size_t distance;
	char best[128]; /* empty while nothing is close */
};

void suggestion_start(struct suggestion *suggestion, const char *word);
void suggestion_offer(struct suggestion *suggestion, const char *candidate);
