/* The settings that follow an event's name: /TERM=VALUE,.../ */
#pragma once

#include "event/event.h"
#include "event/pmu.h"

/* Cuts `terms` into pieces. `pmu` gives more terms and aliases; it may be NULL. */
int terms_apply(struct event *event, const struct pmu *pmu, char *terms, struct error *error);

/* fp[,DEPTH], dwarf[,SIZE], lbr or no. */
int call_graph_parse(struct call_graph *call_graph, const char *text, struct error *error);
int call_graph_parse_dump_size(struct call_graph *call_graph, const char *text,
			       struct error *error);
