/* Finds the candidate that a misspelt word most likely meant. */
#pragma once

#include <stddef.h>

struct suggestion {
	const char *word;
	size_t distance;
	char best[128]; /* empty while nothing is close */
};

void suggestion_start(struct suggestion *suggestion, const char *word);
void suggestion_offer(struct suggestion *suggestion, const char *candidate);
