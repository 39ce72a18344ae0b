#include "symbol/debug_file.h"

#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "symbol/mapped_file.h"

#define DEBUG_ROOT "/usr/lib/debug"

static int open_with_id(const char *path, const struct build_id *id)
{
	return mapped_file_open_if_built_as(open(path, O_PATH | O_CLOEXEC), id);
}

int debug_file_open(const struct build_id *id, int binary, const char *path)
{
	static const char *const places[][2] = { { "", "" },
						 { "", ".debug/" },
						 { DEBUG_ROOT, "" } };
	const char *name = strrchr(path, '/');
	struct build_id_text hex = build_id_format(id);
	char link[NAME_MAX + 1], candidate[PATH_MAX];
	int fd;

	snprintf(candidate, sizeof(candidate), DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex.text,
		 hex.text + 2);
	fd = open_with_id(candidate, id);
	if (fd >= 0 || binary < 0 || !name || !elf_read_debug_link(binary, link, sizeof(link)) ||
	    strchr(link, '/'))
		return fd;
	for (size_t i = 0; i < ARRAY_SIZE(places) && fd < 0; i++) {
		if (snprintf(candidate, sizeof(candidate), "%s%.*s/%s%s", places[i][0],
			     (int)(name - path), path, places[i][1], link) < PATH_MAX &&
		    strcmp(candidate, path) != 0)
			fd = open_with_id(candidate, id);
	}
	return fd;
}

#ifdef HAVE_LIBDEBUGINFOD

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <signal.h>

struct debuginfod {
	debuginfod_client *client;
	__typeof__(debuginfod_find_debuginfo) *find;
	__typeof__(debuginfod_end) *end;
};

/* Not linked: it brings libcurl and some thirty more libraries, which every start would load. */
static void *find_function(const char *name)
{
	void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);

	return library ? dlsym(library, name) : NULL;
}

int debuginfod_check(struct error *error)
{
	return find_function("debuginfod_set_progressfn")
		       ? 0
		       : fail(error, ENOSYS,
			      "--debuginfod needs libdebuginfod, which is not installed");
}

static int is_interrupted(debuginfod_client *client, long done, long total)
{
	sigset_t pending;

	return sigpending(&pending) == 0 &&
	       (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

struct debuginfod *debuginfod_connect(const char *urls)
{
	__typeof__(debuginfod_set_progressfn) *watch = find_function("debuginfod_set_progressfn");
	__typeof__(debuginfod_begin) *begin = find_function("debuginfod_begin");
	struct debuginfod *servers = calloc(1, sizeof(*servers));

	if (servers && watch && begin && setenv("DEBUGINFOD_URLS", urls, 1) == 0)
		servers->client = begin();
	if (!servers || !servers->client) {
		free(servers);
		return NULL;
	}
	watch(servers->client, is_interrupted);
	servers->find = find_function("debuginfod_find_debuginfo");
	servers->end = find_function("debuginfod_end");
	return servers;
}

int debuginfod_fetch(struct debuginfod *servers, const struct build_id *id)
{
	int fd = is_interrupted(NULL, 0, 0)
			 ? -ECANCELED
			 : servers->find(servers->client, id->bytes, id->size, NULL);

	if (fd < 0)
		return is_interrupted(NULL, 0, 0) ? -ECANCELED : fd;
	fd = mapped_file_open_if_built_as(fd, id);
	return fd < 0 ? -ENOENT : fd;
}

void debuginfod_disconnect(struct debuginfod *servers)
{
	if (servers)
		servers->end(servers->client);
	free(servers);
}

#else

int debuginfod_check(struct error *error)
{
	return fail(error, ENOSYS,
		    "--debuginfod needs libdebuginfod, and this build is without it");
}

struct debuginfod *debuginfod_connect(const char *urls)
{
	return NULL;
}

int debuginfod_fetch(struct debuginfod *servers, const struct build_id *id)
{
	return -ENOSYS;
}

void debuginfod_disconnect(struct debuginfod *servers)
{
}

#endif
