#include "base/json.h"

#include <inttypes.h>

#include "base/macros.h"
#include "base/text.h"

static void put_string(const struct json *json, const char *text)
{
	FILE *out = json->out;

	fputc('"', out);
	while (*text) {
		size_t length = json->is_in_html && *text == '<' ? 0 : text_printable_length(text);

		if (*text == '"' || *text == '\\')
			fputc('\\', out);
		if (length)
			fwrite(text, 1, length, out);
		else
			fprintf(out, "\\u%04x", (unsigned char)*text);
		text += MAX(length, 1);
	}
	fputc('"', out);
}

static void start_value(struct json *json, const char *key)
{
	if (json->is_in_html)
		fputs(json->after_value ? "," : "", json->out);
	else if (json->depth)
		fprintf(json->out, "%s\n%*s", json->after_value ? "," : "", 2 * json->depth, "");
	if (key) {
		put_string(json, key);
		fputs(": ", json->out);
	}
	json->after_value = true;
}

void json_open(struct json *json, const char *key, char bracket)
{
	start_value(json, key);
	fputc(bracket, json->out);
	json->depth++;
	json->after_value = false;
}

void json_close(struct json *json, char bracket)
{
	json->depth--;
	if (json->after_value && !json->is_in_html)
		fprintf(json->out, "\n%*s", 2 * json->depth, "");
	fputc(bracket, json->out);
	json->after_value = true;
	if (!json->depth)
		fputc('\n', json->out);
}

void json_string(struct json *json, const char *key, const char *value)
{
	start_value(json, key);
	if (value)
		put_string(json, value);
	else
		fputs("null", json->out);
}

void json_count(struct json *json, const char *key, uint64_t value)
{
	start_value(json, key);
	fprintf(json->out, "%" PRIu64, value);
}

void json_index(struct json *json, const char *key, int64_t value)
{
	if (value < 0)
		json_string(json, key, NULL);
	else
		json_count(json, key, (uint64_t)value);
}

void json_real(struct json *json, const char *key, double value)
{
	start_value(json, key);
	fprintf(json->out, "%.6f", value);
}

void json_bool(struct json *json, const char *key, bool value)
{
	start_value(json, key);
	fputs(value ? "true" : "false", json->out);
}

void json_strings(struct json *json, const char *key, const struct strings *strings)
{
	json_open(json, key, '[');
	vec_for_each(text, strings)
		json_string(json, NULL, *text);
	json_close(json, ']');
}
