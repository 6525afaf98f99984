// `--from-savepoint`, for `run` and `check`.
#pragma once

#include "runtime/state/savepoint.h"
#include "tools/cli/command.h"

// The exit status for a plan that cannot take a savepoint, which is reported; else STATUS_OK.
int savepoint_start_check(const plan_t *plan);
// Replaces the plan's stored state, and logs what follows from that. Does nothing if `path` is NULL. Returns the exit
// status.
int savepoint_start(const char *path, const plan_t *plan, strings_t reset);
// "checkpoint 12 of job 'guard', saved at 2026-03-01T10:00:04Z", with no control characters.
void savepoint_describe(const savepoint_info_t *info, buffer_t *out);
