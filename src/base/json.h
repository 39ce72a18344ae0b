/* Writes indented JSON. `key` is NULL inside an array and at the top. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/vec.h"

struct json {
	FILE *out;
	int depth;
	bool after_value;
	bool is_in_html; /* no indentation, and no < that could end the element */
};

/* `bracket` is '{' or '[', then '}' or ']'. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);
/* NULL gives null. A byte that is not UTF-8 becomes the code point of the same number. */
void json_string(struct json *json, const char *key, const char *value);
void json_strings(struct json *json, const char *key, const struct strings *strings);
void json_count(struct json *json, const char *key, uint64_t value);
/* A negative value, meaning "none", gives null. */
void json_index(struct json *json, const char *key, int64_t value);
void json_real(struct json *json, const char *key, double value);
void json_bool(struct json *json, const char *key, bool value);
