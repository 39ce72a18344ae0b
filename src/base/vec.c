#include "base/vec.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void *vec_append_zeroed(void *items_field, size_t *count, size_t *capacity, size_t item_size)
{
	char *items;

	memcpy(&items, items_field, sizeof(items));
	if (*count == *capacity) {
		size_t larger = *capacity ? 2 * *capacity : 4;

		items = reallocarray(items, larger, item_size);
		if (!items)
			return NULL;
		memcpy(items_field, &items, sizeof(items));
		*capacity = larger;
	}
	return memset(items + (*count)++ * item_size, 0, item_size);
}

int strings_add(struct strings *strings, const char *text)
{
	char *copy = strdup(text);

	if (!copy || vec_add(strings, copy)) {
		free(copy);
		return -ENOMEM;
	}
	return 0;
}

int strings_add_format(struct strings *strings, const char *format, ...)
{
	va_list arguments;
	char *text;
	int length;

	va_start(arguments, format);
	length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length >= 0 && vec_add(strings, text) == 0)
		return 0;
	if (length >= 0)
		free(text);
	return -ENOMEM;
}

bool strings_have(const struct strings *strings, const char *text)
{
	vec_for_each(item, strings)
		if (strcmp(*item, text) == 0)
			return true;
	return false;
}

static int compare_strings(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(struct strings *strings)
{
	if (strings->count)
		qsort(strings->items, strings->count, sizeof(*strings->items), compare_strings);
}

void strings_free(struct strings *strings)
{
	vec_for_each(item, strings)
		free(*item);
	vec_free(strings);
}
