#include "collect/findings.h"

#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "symbol/debug_file.h"

#define MISC_ID_HAS_SIZE 0x8000

void findings_init(struct findings *findings)
{
	*findings = (struct findings){ .lock = PTHREAD_MUTEX_INITIALIZER };
}

void findings_free(struct findings *findings)
{
	vec_for_each(finding, &findings->list)
		free(finding->path);
	vec_free(&findings->list);
}

void findings_add(struct findings *findings, const char *path, const struct build_id *id,
		  bool is_kernel, const uint32_t *last_piece)
{
	struct finding finding = { strdup(path), *id, is_kernel, last_piece };

	pthread_mutex_lock(&findings->lock);
	finding.number = findings->list.count;
	if (!finding.path || vec_add(&findings->list, finding)) {
		free(finding.path);
		findings->missed++;
	}
	pthread_mutex_unlock(&findings->lock);
}

void findings_count_missed(struct findings *findings, int change)
{
	pthread_mutex_lock(&findings->lock);
	findings->missed += change;
	pthread_mutex_unlock(&findings->lock);
}

void findings_note_contradiction(struct findings *findings, const char *path)
{
	pthread_mutex_lock(&findings->lock);
	findings->contradicted = path;
	pthread_mutex_unlock(&findings->lock);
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
	const struct finding *first = a, *second = b;
	int order = strcmp(first->path, second->path);

	return order ? order : (first->number > second->number) - (first->number < second->number);
}

static bool is_in_piece(const struct finding *finding, uint32_t piece)
{
	return !finding->last_piece ||
	       __atomic_load_n(finding->last_piece, __ATOMIC_RELAXED) >= piece;
}

/* The table has one id for a path: the first that ran in this piece, or else the latest. */
static void put_table(struct findings *findings, uint32_t piece, struct buffer *payload)
{
	const struct finding *kept = findings->list.items;

	qsort(findings->list.items, findings->list.count, sizeof(struct finding), compare_findings);
	vec_for_each(finding, &findings->list) {
		if (strcmp(kept->path, finding->path) != 0) {
			put_finding(payload, kept);
			kept = finding;
		} else if (!is_in_piece(kept, piece)) {
			kept = finding;
		} else if (is_in_piece(finding, piece) &&
			   !build_ids_are_equal(&kept->id, &finding->id)) {
			findings->ambiguous = kept->path;
		}
	}
	put_finding(payload, kept);
}

void findings_describe(struct findings *findings, uint32_t piece, struct features *features)
{
	pthread_mutex_lock(&findings->lock);
	if (findings->list.count)
		put_table(findings, piece, feature_begin(features, FEATURE_BUILD_ID));
	pthread_mutex_unlock(&findings->lock);
}

void findings_report(struct findings *findings, bool maps_have_ids)
{
	pthread_mutex_lock(&findings->lock);
	if (findings->ambiguous && !maps_have_ids)
		log_warning("different binaries ran as %s, and perf will take all for the first: "
			    "use --buildid-mmap",
			    findings->ambiguous);
	if (findings->contradicted)
		log_warning("%s has the build id of a cached binary with other code, which perf "
			    "will show in its place: see 'perf buildid-cache --update'",
			    findings->contradicted);
	if (findings->missed)
		log_note("%ld mapped file%s had gone or could not be opened, and got no %s",
			 findings->missed, plural((uint64_t)findings->missed),
			 maps_have_ids ? "copy" : "build id");
	pthread_mutex_unlock(&findings->lock);
}

/* 1 if it was fetched, 0 if there is no need or no such file. */
static int fetch(const struct finding *finding, struct debuginfod *servers, struct depot *depot)
{
	struct cache_entry entry = { finding->path, "debug", finding->id };
	int fd = depot_lacks(depot, &entry) ? debug_file_open(&finding->id, -1, finding->path) : -1;

	if (fd >= 0 || !depot_lacks(depot, &entry) || finding->path[0] != '/' ||
	    finding->is_kernel) {
		file_close(&fd);
		return 0;
	}
	fd = debuginfod_fetch(servers, &finding->id);
	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;
	depot_add(depot, &entry, &(struct contents){ .fd = fd });
	file_close(&fd);
	return 1;
}

void findings_fetch_debug_files(const struct findings *findings, const char *urls,
				struct depot *depot)
{
	struct debuginfod *servers = debuginfod_connect(urls);
	int result = servers ? 0 : -ENOMEM;
	size_t fetched = 0;

	log_note("asking for debug files; the recording is whole, and an interrupt skips this");
	/* A server that is down would be waited for once for each file. */
	for (size_t i = 0; i < findings->list.count && result >= 0; i++) {
		result = fetch(&findings->list.items[i], servers, depot);
		fetched += result > 0;
	}
	if (result < 0 && result != -ECANCELED)
		log_warning("--debuginfod: %s", strerror(-result));
	log_note("fetched %zu debug file%s", fetched, plural(fetched));
	debuginfod_disconnect(servers);
}
