#include "record/collector.h"

#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "record/message.h"
#include "sideband/synthesis.h"
#include "symbol/cache.h"

#define TICK_MS 500
#define HOLD_TIME \
	(2 * SECOND) /* for a sample to show up; an open file cannot be unmounted or freed */
#define HELD_MAX 128
#define PATIENCE_SECONDS 1
#define MISC_ID_HAS_SIZE 0x8000

struct finding {
	const char *path;
	struct build_id id;
	bool is_kernel;
};

struct collector {
	struct binaries binaries;
	char *cache;
	bool wants_kernel;
	pthread_t thread;
	bool should_stop; /* atomic */

	/* The thread's. */
	VEC(struct binary *) held; /* open, and not wanted yet */
	VEC(struct binary *) to_copy;
	uint64_t *visited_pids;

	pthread_mutex_t lock; /* guards the rest */
	VEC(struct finding) findings;
	size_t missed;
	int cache_failure;
};

static void report(struct collector *collector, const struct finding *finding, int missed,
		   int cache_failure)
{
	pthread_mutex_lock(&collector->lock);
	if (finding && vec_add(&collector->findings, *finding))
		missed++;
	collector->missed += (size_t)missed;
	if (!collector->cache_failure)
		collector->cache_failure = cache_failure;
	pthread_mutex_unlock(&collector->lock);
}

static bool is_wanted(const struct collector *collector, const struct binary *binary)
{
	struct mapped_at user;

	for (uint32_t age = 0; binary_user(binary, age, &user); age++)
		if (binaries_was_sampled(&collector->binaries, (uint32_t)user.pid))
			return true;
	return __atomic_load_n(&binary->is_wanted, __ATOMIC_RELAXED);
}

/* It is open and wanted. Copying waits, so that other short-lived files are opened first. */
static void settle(struct collector *collector, struct binary *binary)
{
	bool has_id = build_id_of_file(binary->fd, &binary->id);

	__atomic_store_n(&binary->is_settled, true, __ATOMIC_RELAXED);
	report(collector, has_id ? &(struct finding){ binary->path, binary->id } : NULL,
	       -binary->is_missed, 0);
	if (!has_id || !collector->cache || cache_has(collector->cache, &binary->id) ||
	    vec_add(&collector->to_copy, binary))
		file_close(&binary->fd);
}

static void open_binary(struct collector *collector, struct binary *binary)
{
	bool wanted = is_wanted(collector, binary);
	struct mapped_at user;

	if (binary->is_settled || binary->fd >= 0 || (!wanted && collector->held.count == HELD_MAX))
		return;
	for (uint32_t age = 0; binary->fd < 0 && age < 2 && binary_user(binary, age, &user); age++)
		binary->fd = mapped_file_open(&binary->identity, binary->path, &user);
	binary->opened_at = clock_now();
	if (binary->fd < 0 && wanted && !binary->is_missed) {
		binary->is_missed = true;
		report(collector, NULL, 1, 0);
	} else if (binary->fd >= 0 && wanted) {
		settle(collector, binary);
	} else if (binary->fd >= 0 && vec_add(&collector->held, binary)) {
		file_close(&binary->fd);
	}
}

static void review_held(struct collector *collector, bool is_last_time)
{
	size_t kept = 0;

	vec_for_each(held, &collector->held) {
		if (is_wanted(collector, *held))
			settle(collector, *held);
		else if (is_last_time || clock_now() > (*held)->opened_at + HOLD_TIME)
			file_close(&(*held)->fd);
		else
			collector->held.items[kept++] = *held;
	}
	collector->held.count = kept;
}

/* A process that was there before us, or only forked, has had no records of its maps. */
static void visit_sampled_processes(struct collector *collector)
{
	struct binaries *binaries = &collector->binaries;
	struct synthesis maps = { 0 };

	if (!__atomic_exchange_n(&binaries->has_new_pids, false, __ATOMIC_ACQUIRE))
		return;
	for (size_t word = 0; word < PID_LIMIT / 64; word++) {
		uint64_t fresh = __atomic_load_n(&binaries->sampled_pids[word], __ATOMIC_RELAXED) &
				 ~collector->visited_pids[word];

		for (; fresh; fresh &= fresh - 1) {
			pid_t pid = (pid_t)(64 * word) + __builtin_ctzll(fresh);

			collector->visited_pids[word] |= fresh & -fresh;
			synthesize_maps_of_thread(&maps, pid, pid);
			if (!maps.records.failed)
				binaries_note_records(binaries, maps.records.bytes,
						      maps.records.size);
			maps.records.size = 0;
		}
	}
	buffer_free(&maps.records);
}

static void copy_next_binary(struct collector *collector)
{
	struct binary *binary = collector->to_copy.items[--collector->to_copy.count];

	report(collector, NULL, 0,
	       cache_add_file(collector->cache,
			      &(struct cache_entry){ binary->path, "elf", binary->id },
			      binary->fd));
	file_close(&binary->fd);
}

static void collect_vdso(struct collector *collector)
{
	struct cache_entry entry = { "[vdso]", "vdso" };
	const void *image;
	size_t size;

	if (build_id_of_vdso(&entry.id, &image, &size))
		report(collector, &(struct finding){ entry.path, entry.id }, 0,
		       collector->cache ? cache_add_bytes(collector->cache, &entry, image, size)
					: 0);
}

static void collect_kernel(struct collector *collector)
{
	struct cache_entry entry = { "[kernel.kallsyms]", "kallsyms" };
	struct buffer symbols = { 0 };
	char start[64];
	int err = 0;

	if (!collector->wants_kernel || !build_id_of_kernel(&entry.id))
		return;
	report(collector, &(struct finding){ entry.path, entry.id, true }, 0, 0);
	if (!collector->cache || cache_has(collector->cache, &entry.id))
		return;
	/* With hidden addresses the entry would be useless, and for good. */
	snprintf(start, sizeof(start), "%016d T _stext", 0);
	if (file_read(AT_FDCWD, "/proc/kallsyms", &symbols) == 0 &&
	    !strstr((const char *)symbols.bytes, start))
		err = cache_add_bytes(collector->cache, &entry, symbols.bytes, symbols.size);
	report(collector, NULL, 0, err);
	buffer_free(&symbols);
}

static void work_off(struct collector *collector, bool is_last_time)
{
	do {
		struct binary *binary;

		visit_sampled_processes(collector);
		while ((binary = binaries_take_news(&collector->binaries)))
			open_binary(collector, binary);
		review_held(collector, is_last_time);
		if (collector->to_copy.count)
			copy_next_binary(collector);
	} while (collector->to_copy.count);
}

static void *run_collector(void *argument)
{
	struct collector *collector = argument;
	struct pollfd wake = { .fd = collector->binaries.wake_fd, .events = POLLIN };
	eventfd_t count;

	pthread_setname_np(pthread_self(), "build-ids");
	rcu_register_thread();
	collect_vdso(collector);
	for (bool is_last_time = false; !is_last_time;) {
		bool is_quiet = poll(&wake, 1,
				     collector->visited_pids || collector->wants_kernel ? TICK_MS
											: -1) == 0;

		eventfd_read(wake.fd, &count);
		/* Acquire, against collector_finish(): the writers' last notes came before it. */
		is_last_time = __atomic_load_n(&collector->should_stop, __ATOMIC_ACQUIRE);
		work_off(collector, is_last_time);
		if (is_quiet ||
		    is_last_time) { /* slow the first time, so not while the job maps its files */
			collect_kernel(collector);
			collector->wants_kernel = false;
		}
	}
	rcu_unregister_thread();
	return NULL;
}

static void collector_free(struct collector *collector)
{
	binaries_free(&collector->binaries);
	vec_free(&collector->held);
	vec_free(&collector->to_copy);
	vec_free(&collector->findings);
	pthread_mutex_destroy(&collector->lock);
	free(collector->visited_pids);
	free(collector->cache);
	free(collector);
}

int collector_start(struct collector **started, const struct collector_setup *setup)
{
	struct collector *collector = calloc(1, sizeof(*collector));
	int err;

	if (!collector)
		return -ENOMEM;
	pthread_mutex_init(&collector->lock, NULL);
	collector->wants_kernel = setup->wants_kernel;
	collector->cache = setup->cache ? strdup(setup->cache) : NULL;
	collector->visited_pids =
		setup->only_sampled ? calloc(PID_LIMIT / 64, sizeof(uint64_t)) : NULL;
	err = binaries_init(&collector->binaries, setup->only_sampled);
	if (!err && ((setup->cache && !collector->cache) ||
		     (setup->only_sampled && !collector->visited_pids)))
		err = -ENOMEM;
	if (!err)
		err = thread_start(&collector->thread, run_collector, collector);
	if (err)
		collector_free(collector);
	*started = err ? NULL : collector;
	return err;
}

struct binaries *collector_binaries(struct collector *collector)
{
	return collector ? &collector->binaries : NULL;
}

static void put_finding(struct buffer *payload, const struct finding *finding)
{
	size_t length = strlen(finding->path), padded = align_up(length + 1, 64);
	struct perf_event_header header = {
		.misc = (finding->is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER) |
			MISC_ID_HAS_SIZE,
		.size = (uint16_t)(sizeof(header) + 28 + padded),
	};

	buffer_put(payload, &header, sizeof(header));
	buffer_put_u32(payload, UINT32_MAX); /* pid -1: the host */
	buffer_put(payload, finding->id.bytes, sizeof(finding->id.bytes));
	buffer_put(payload, (uint8_t[4]){ finding->id.size }, 4);
	buffer_put(payload, finding->path, length);
	buffer_put_zeros(payload, padded - length);
}

static int compare_findings(const void *a, const void *b)
{
	const char *first = ((const struct finding *)a)->path,
		   *second = ((const struct finding *)b)->path;
	int order = strcmp(first, second);

	return order ? order
		     : (first > second) - (first < second); /* the arena is in order of arrival */
}

/* The table has one id for a path. */
static void describe_findings(struct collector *collector, struct features *features)
{
	struct buffer *payload = feature_begin(features, FEATURE_BUILD_ID);
	const struct finding *kept = NULL, *warned = NULL;

	qsort(collector->findings.items, collector->findings.count, sizeof(struct finding),
	      compare_findings);
	vec_for_each(finding, &collector->findings) {
		if (!kept || strcmp(kept->path, finding->path) != 0) {
			put_finding(payload, kept = finding);
		} else if (!warned && memcmp(&kept->id, &finding->id, sizeof(kept->id)) != 0) {
			log_warning("different binaries ran as %s, and perf will take all for the "
				    "first: use --buildid-mmap",
				    kept->path);
			warned = finding;
		}
	}
}

void collector_finish(struct collector *collector, struct features *features)
{
	struct timespec deadline;
	bool has_ended;

	if (!collector)
		return;
	__atomic_store_n(&collector->should_stop, true, __ATOMIC_RELEASE);
	eventfd_write(collector->binaries.wake_fd, 1);
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += PATIENCE_SECONDS;
	has_ended = pthread_timedjoin_np(collector->thread, NULL, &deadline) == 0;

	pthread_mutex_lock(&collector->lock);
	if (features && collector->findings.count)
		describe_findings(collector, features);
	if (features && collector->missed)
		log_note("%zu mapped file%s had gone or could not be opened, and got no build id",
			 collector->missed, plural(collector->missed));
	if (features && collector->cache_failure)
		log_warning("cannot add binaries to %s: %s; -N does without", collector->cache,
			    strerror(-collector->cache_failure));
	if (features && !has_ended)
		log_warning("not waiting for a slow file: some binaries may lack a build id or a "
			    "copy in the cache");
	pthread_mutex_unlock(&collector->lock);
	if (has_ended)
		collector_free(collector);
	else
		pthread_detach(collector->thread);
}
