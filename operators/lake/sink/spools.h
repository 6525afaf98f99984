// The spools in a checkpoint folder, one for each sink's name.
#pragma once

#include "runtime/host.h"

// NULL where there are no checkpoints.
const char *spools_name(const host_t *host, const char *sink, arena_t *arena);
// Returns a descriptor that marks it as in use, or -1 with errno set.
int spools_hold(const char *spool);
// Warns of each that has rows and no sink, as after a crash and a change of name.
void spools_report_strays(const host_t *host, const char *sink);
