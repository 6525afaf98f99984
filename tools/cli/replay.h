// `run --replay`.
#pragma once

#include "tools/cli/attend.h"
#include "tools/cli/command.h"

// Returns the exit status.
int replay_run(const arguments_t *arguments, summary_style_t style);
