#include "record/commands.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "record/session.h"

#define ANSWERS_LATER 1

struct order {
	struct session *session;
	struct caller *caller;
	const char *argument; /* empty for none */
	FILE *out;
	struct error error;
};

/* Modifiers may be left out, since a fallback may have added some. */
static bool is_named(const struct event *event, const char *name)
{
	return !event->is_tracking && text_starts_with(event->name, name) &&
	       (!event->name[strlen(name)] ||
		(event->name[strlen(name)] == ':' && (!event->tracepoint || strchr(name, ':'))));
}

static int switch_sampling(struct order *order, bool enable)
{
	const struct event_list *events = &order->session->options->events;
	bool is_known = !order->argument[0];

	if (is_known)
		gaps_switch_sampling(order->session, ALL_EVENTS, enable);
	for (size_t i = 0; i < events->count && order->argument[0]; i++) {
		if (is_named(&events->items[i], order->argument)) {
			gaps_switch_sampling(order->session, (int)i, enable);
			is_known = true;
		}
	}
	if (!is_known)
		return fail(&order->error, EINVAL, "no event is named '%s'; evlist shows them",
			    order->argument);
	log_at(order->caller->speaks_like_perf ? LOG_NORMAL : LOG_VERBOSE, "%s %s",
	       order->argument[0] ? order->argument : "events", enable ? "enabled" : "disabled");
	return 0;
}

static int obey_enable(struct order *order)
{
	return switch_sampling(order, true);
}

static int obey_disable(struct order *order)
{
	return switch_sampling(order, false);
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

static int obey_evlist(struct order *order)
{
	const struct event_list *events = &order->session->options->events;
	const char *flag = order->argument;

	if (flag[0] && (strlen(flag) != 2 || flag[0] != '-' || !strchr("vgF", flag[1])))
		return fail(&order->error, EINVAL, "evlist takes -v, -g or -F, and not '%s'", flag);
	for (size_t i = 0; i < events->count; i++)
		list_event(events, i, (char)(flag[0] ? flag[1] : 0),
			   order->caller->speaks_like_perf ? stderr : order->out);
	return 0;
}

static int obey_rotate(struct order *order)
{
	struct session *session = order->session;

	if (!session->options->rotation.is_possible)
		return fail(&order->error, EINVAL,
			    "this recording has no pieces: that needs --switch-output or "
			    "--overwrite, and a file");
	session->rotation.is_wanted = true;
	order->caller->awaited_piece = session->piece->number;
	return ANSWERS_LATER;
}

/* perf answers before the recording is finished, and a job may be waiting for that. */
static int obey_stop(struct order *order)
{
	session_request_stop(order->session);
	order->caller->awaited_piece = AWAITS_END;
	return order->caller->speaks_like_perf ? 0 : ANSWERS_LATER;
}

static int obey_ping(struct order *order)
{
	return 0;
}

static int obey_path(struct order *order)
{
	fputs(order->session->real_path, order->out);
	return 0;
}

static int obey_status(struct order *order)
{
	struct session *session = order->session;
	struct story story = session->story; /* only its end changes */
	struct summary summary = { &session->header, &story, session->summary.form };
	int err;

	crew_count(&session->crew, &summary.tally);
	summary.bytes = session->summary.bytes + session->piece->opening_size +
			crew_progress(&session->crew).stored_bytes -
			session->rotation.gauged_in_finished;
	story.end.duration = clock_now() - session->started_at;
	story.failure = "";
	err = strings_add(&summary.damage, "it is still being recorded") ||
	      session->print_summary(&summary, order->out);
	summary_free(&summary);
	return err ? fail_memory(&order->error) : 0;
}

static const struct command {
	const char *name;
	int (*obey)(struct order *order);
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

static int carry_out(struct order *order, const struct command *command, char *line)
{
	char *rest = command ? line + strlen(command->name) : line;
	bool is_glued = rest[0] && rest[0] != ' ';

	order->argument = text_trim(rest);
	if (!command)
		return fail(&order->error, EINVAL, "unknown command '%s'", order->argument);
	if (order->argument[0] &&
	    (command->takes_argument ? is_glued : !order->caller->speaks_like_perf))
		return fail(&order->error, EINVAL, "%s cannot take '%s'", command->name,
			    order->argument);
	return order->session->stopped_at ? 0 : command->obey(order);
}

static void serve(struct session *session, struct caller *caller, char *line)
{
	const struct command *command = find_command(line, caller->speaks_like_perf);
	char *text = NULL;
	size_t size;
	struct order order = { session, caller, .out = open_memstream(&text, &size) };
	int result = order.out ? carry_out(&order, command, line) : fail_memory(&order.error);

	if (order.out && fclose(order.out) && !result)
		result = fail_memory(&order.error);
	if (result < 0 && caller->speaks_like_perf && line[0])
		log_warning("--control: %s", order.error.text);
	if (!command && caller->speaks_like_perf)
		control_ignore(&session->control, caller);
	else if (result != ANSWERS_LATER)
		control_answer(&session->control, caller, result ? &order.error : NULL, text);
	free(text);
}

void commands_obey(struct session *session)
{
	char line[LINE_SIZE];
	struct caller *caller;

	while ((caller = control_next(&session->control, line)))
		serve(session, caller, line);
}
