/* The letters after an event or a group, as in cycles:up. */
#pragma once

#include "event/event.h"

bool modifiers_are_valid(const char *modifiers);
/* A second call, with a group's modifiers, adds to the first. */
int modifiers_apply(struct event *event, const char *modifiers, struct error *error);
