/* What --dry-run prints. */
#pragma once

#include "record/rigging.h"

void plan_print(const struct rigging *rigging);
