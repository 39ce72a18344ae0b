/* The options that select a part of a recording. Each takes into a struct selection. */
#pragma once

#include "cli/options.h"

int take_selected_time(const struct option_use *use);
int take_selected_cpus(const struct option_use *use);
int take_selected_pids(const struct option_use *use);
int take_selected_events(const struct option_use *use);
