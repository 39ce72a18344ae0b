#include "record/commands.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "record/session.h"

#define ANSWERS_LATER 1

struct errand {
	struct session *session;
	struct caller *caller;
	const char *argument; /* empty for none */
	FILE *out;
	struct error error;
};

/* Modifiers may be left out, since a fallback may have added some. */
static bool is_named(const struct event *event, const char *name)
{
	return !event->is_tracking && event_goes_by(event->name, name);
}

static int switch_sampling(struct errand *errand, bool enable)
{
	const struct event_list *events = &errand->session->options->events;
	bool is_known = !errand->argument[0];

	if (is_known)
		gaps_switch_sampling(errand->session, ALL_EVENTS, enable);
	for (size_t i = 0; i < events->count && errand->argument[0]; i++) {
		if (is_named(&events->items[i], errand->argument)) {
			gaps_switch_sampling(errand->session, (int)i, enable);
			is_known = true;
		}
	}
	if (!is_known)
		return fail(&errand->error, EINVAL, "no event is named '%s'; evlist shows them",
			    errand->argument);
	log_at(errand->caller->speaks_like_perf ? LOG_NORMAL : LOG_VERBOSE, "%s %s",
	       errand->argument[0] ? errand->argument : "events", enable ? "enabled" : "disabled");
	return 0;
}

static int obey_enable(struct errand *errand)
{
	return switch_sampling(errand, true);
}

static int obey_disable(struct errand *errand)
{
	return switch_sampling(errand, false);
}

static void list_event(const struct event_list *events, size_t index, char style, FILE *out)
{
	const struct event *event = &events->items[index];
	const struct perf_event_attr *attr = &event->attr;
	bool shows_group = style == 'g' && event_group_size(events, event->leader) > 1;
	bool ends_group = index + 1 == events->count || event[1].leader != event->leader;

	fputs(shows_group && event->leader == index ? "{" : "", out);
	text_print(out, event->name);
	if (style == 'v')
		fprintf(out,
			": type: %u, config: %#" PRIx64 ", sample_type: %#" PRIx64 ", %s: %" PRIu64,
			attr->type, (uint64_t)attr->config, (uint64_t)attr->sample_type,
			attr->freq ? "sample_freq" : "sample_period",
			(uint64_t)attr->sample_period);
	else if (style == 'F')
		fprintf(out, ": %s=%" PRIu64, attr->freq ? "sample_freq" : "sample_period",
			(uint64_t)attr->sample_period);
	fputs(!shows_group ? "\n" : ends_group ? "}\n" : ",", out);
}

static int obey_evlist(struct errand *errand)
{
	const struct event_list *events = &errand->session->options->events;
	const char *flag = errand->argument;

	if (flag[0] && (strlen(flag) != 2 || flag[0] != '-' || !strchr("vgF", flag[1])))
		return fail(&errand->error, EINVAL, "evlist takes -v, -g or -F, and not '%s'",
			    flag);
	for (size_t i = 0; i < events->count; i++)
		list_event(events, i, (char)(flag[0] ? flag[1] : 0),
			   errand->caller->speaks_like_perf ? stderr : errand->out);
	return 0;
}

static int obey_rotate(struct errand *errand)
{
	struct session *session = errand->session;

	if (!session->options->rotation.is_possible)
		return fail(&errand->error, EINVAL,
			    "this recording has no pieces: that needs --switch-output or "
			    "--overwrite, and a file");
	session->rotation.is_wanted = true;
	errand->caller->awaited_piece = session->piece->number;
	return ANSWERS_LATER;
}

/* perf answers before the recording is finished, and a job may be waiting for that. */
static int obey_stop(struct errand *errand)
{
	session_request_stop(errand->session);
	errand->caller->awaited_piece = AWAITS_END;
	return errand->caller->speaks_like_perf ? 0 : ANSWERS_LATER;
}

static int obey_ping(struct errand *errand)
{
	return 0;
}

static int obey_path(struct errand *errand)
{
	fputs(errand->session->real_path, errand->out);
	return 0;
}

static int obey_status(struct errand *errand)
{
	struct session *session = errand->session;
	struct story story = session->story; /* only its end and its gaps change */
	struct summary summary = { &session->header, &story, session->summary.form };
	int err = 0;

	memset(&story.gaps, 0, sizeof(story.gaps));
	vec_for_each(gap, &session->story.gaps)
		err = err ? err : vec_add(&story.gaps, *gap);
	crew_count(&session->crew, &summary.tally);
	summary.bytes = session->summary.bytes + session->piece->opening_size +
			crew_progress(&session->crew).stored_bytes -
			session->rotation.gauged_in_finished;
	story.end.duration = clock_now() - session->started_at;
	story.failure = "";
	err = err || gaps_tell_open(session, &story) ||
	      strings_add(&summary.damage, "it is still being recorded") ||
	      session->print_summary(&summary, errand->out);
	summary_free(&summary);
	vec_free(&story.gaps);
	return err ? fail_memory(&errand->error) : 0;
}

static const struct command {
	const char *name;
	int (*obey)(struct errand *errand);
	bool takes_argument;
	bool is_perfs;
} commands[] = {
	{ "enable", obey_enable, true, true },
	{ "disable", obey_disable, true, true },
	{ "evlist", obey_evlist, true, true },
	{ "snapshot", obey_rotate, false, true },
	{ "stop", obey_stop, false, true },
	{ "ping", obey_ping, false, true },
	{ "rotate", obey_rotate },
	{ "status", obey_status },
	{ "path", obey_path },
};

/* perf takes a line for the command that it starts with. */
static const struct command *find_command(const char *line, bool like_perf)
{
	for (const struct command *command = commands; command < commands + ARRAY_SIZE(commands);
	     command++)
		if (text_starts_with(line, command->name) &&
		    (like_perf ? command->is_perfs : strcspn(line, " ") == strlen(command->name)))
			return command;
	return NULL;
}

static int carry_out(struct errand *errand, const struct command *command, char *line)
{
	char *rest = command ? line + strlen(command->name) : line;
	bool is_glued = rest[0] && rest[0] != ' ';

	errand->argument = text_trim(rest);
	if (!command)
		return fail(&errand->error, EINVAL, "unknown command '%s'", errand->argument);
	if (errand->argument[0] &&
	    (command->takes_argument ? is_glued : !errand->caller->speaks_like_perf))
		return fail(&errand->error, EINVAL, "%s cannot take '%s'", command->name,
			    errand->argument);
	return errand->session->stopped_at ? 0 : command->obey(errand);
}

static void serve(struct session *session, struct caller *caller, char *line)
{
	const struct command *command = find_command(line, caller->speaks_like_perf);
	char *text = NULL;
	size_t size;
	struct errand errand = { session, caller, .out = open_memstream(&text, &size) };
	int result = errand.out ? carry_out(&errand, command, line) : fail_memory(&errand.error);

	if (errand.out && fclose(errand.out) && !result)
		result = fail_memory(&errand.error);
	if (result < 0 && caller->speaks_like_perf && line[0])
		log_warning("--control: %s", errand.error.text);
	if (!command && caller->speaks_like_perf)
		control_ignore(&session->control, caller);
	else if (result != ANSWERS_LATER)
		control_answer(&session->control, caller, result ? &errand.error : NULL, text);
	free(text);
}

void commands_obey(struct session *session)
{
	char line[LINE_SIZE];
	struct caller *caller;

	while ((caller = control_next(&session->control, line)))
		serve(session, caller, line);
}
