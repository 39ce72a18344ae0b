/* The settings in perf's configuration files that concern recording. */
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/record_settings.h"
#include "event/terms.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static int set_build_id_mode(struct record_settings *settings, const char *mode,
			     struct error *error)
{
	struct record_options *options = &settings->record;

	options->build_ids.skip = strcmp(mode, "skip") == 0;
	options->build_ids.skip_cache = strcmp(mode, "no-cache") == 0;
	options->sampling.build_ids_in_maps = strcmp(mode, "mmap") == 0;
	if (options->build_ids.skip || options->build_ids.skip_cache ||
	    options->sampling.build_ids_in_maps || strcmp(mode, "cache") == 0 ||
	    strcmp(mode, "no-mmap") == 0)
		return 0;
	return fail(error, EINVAL, "not one of cache, no-cache, skip and mmap");
}

static int apply_setting(struct record_settings *settings, const char *key, const char *value,
			 struct error *error)
{
	if (strcasecmp(key, "record.call-graph") == 0 ||
	    strcasecmp(key, "call-graph.record-mode") == 0)
		return call_graph_parse(&settings->configured_call_graph, value, error);
	if (strcasecmp(key, "call-graph.dump-size") == 0)
		return call_graph_parse_dump_size(&settings->configured_call_graph, value, error);
	if (strcasecmp(key, "record.build-id") == 0)
		return set_build_id_mode(settings, value, error);
	if (strcasecmp(key, "record.debuginfod") == 0)
		return debuginfod_choose(&settings->record.build_ids.debuginfod, value, error);
	if (strcasecmp(key, "buildid.dir") == 0) {
		free(settings->record.build_ids.cache);
		settings->record.build_ids.cache = strdup(value);
		return settings->record.build_ids.cache ? 0 : fail_memory(error);
	}
	if (strncasecmp(key, "record.", strlen("record.")) == 0 &&
	    strcasecmp(key, "record.aio") != 0)
		log_warning("perf's setting %s is not supported, and has no effect", key);
	return 0;
}

/* Takes out quotes, and a comment that is not inside them. */
static char *clean_line(char *line)
{
	bool is_quoted = false;
	char *to = line;

	for (const char *from = line; *from && (is_quoted || !strchr("#;", *from)); from++) {
		if (*from == '"')
			is_quoted = !is_quoted;
		else
			*to++ = *(from += *from == '\\' && from[1]);
	}
	*to = '\0';
	return text_trim(line);
}

static int apply_text(struct record_settings *settings, const char *path, char *text,
		      struct error *error)
{
	const char *section = "";
	char key[256];

	for (int number = 1; text; number++) {
		char *line = clean_line(strsep(&text, "\n")), *value;
		int err;

		if (line[0] == '[') {
			line++;
			section = text_trim(strsep(&line, "]"));
		}
		value = line;
		if (!line || !line[0])
			continue;
		snprintf(key, sizeof(key), "%s.%s", section, text_trim(strsep(&value, "=")));
		value = value ? text_trim(value) : line + strlen(line);
		err = apply_setting(settings, key, value, error);
		if (err) {
			error_prefix(error, "%s:%d: %s '%s'", path, number, key, value);
			return err;
		}
	}
	return 0;
}

static int apply_file(struct record_settings *settings, const char *path, struct error *error)
{
	struct buffer contents = { 0 };
	struct stat status;
	int err = 0;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return 0;
	if (status.st_uid && status.st_uid != geteuid()) {
		log_warning("%s belongs to another user, and is not read", path);
	} else if ((size_t)status.st_size > MIB) {
		err = fail(error, EFBIG, "%s is larger than 1 MiB", path);
	} else if (file_read(AT_FDCWD, path, &contents) == 0) {
		char *text = (char *)contents.bytes;

		err = apply_text(settings, path,
				 text + (text_starts_with(text, BYTE_ORDER_MARK) ? 3 : 0), error);
	}
	buffer_free(&contents);
	return err;
}

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);

	return value && value[0] && strcmp(value, "0") != 0 && strcasecmp(value, "false") != 0 &&
	       strcasecmp(value, "no") != 0 && strcasecmp(value, "off") != 0;
}

int perfconfig_apply(struct record_settings *settings, struct error *error)
{
	const char *only = getenv("PERF_CONFIG"), *home = getenv("HOME");
	char path[PATH_MAX];
	int err;

	if (only)
		return apply_file(settings, only, error);
	err = is_set("PERF_CONFIG_NOSYSTEM") ? 0 : apply_file(settings, "/etc/perfconfig", error);
	if (err || !home || is_set("PERF_CONFIG_NOGLOBAL"))
		return err;
	snprintf(path, sizeof(path), "%s/.perfconfig", home);
	return apply_file(settings, path, error);
}
