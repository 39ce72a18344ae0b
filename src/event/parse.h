/* The argument of -e: events and groups of them, between commas. */
#pragma once

#include "event/catalog.h"
#include "event/event.h"

/* Appends to `events`, or leaves them as they were. */
int events_parse(struct event_list *events, struct catalog *catalog, const char *list,
		 struct error *error);
