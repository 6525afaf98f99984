// What `stats` prints, for commands that fall back on it.
#pragma once

#include "runtime/time/clock.h"
#include "tools/cli/command.h"

// Between the two snapshots that rates come from.
#define STATS_DEFAULT_SPAN (100 * MILLISECOND)

// For a command whose first operand is a job, and that has a `json` flag. Returns the exit status.
int stats_print(const arguments_t *arguments, int64_t span);
