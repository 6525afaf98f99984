// How far a long bounded run has come, on standard error.
#pragma once

#include "config/topology.h"
#include "tools/cli/tally.h"

typedef struct progress progress_t;

// NULL unless standard error is a terminal and every source ends. It handles the log until it is destroyed.
progress_t *progress_new(const topology_t *topology);
// Takes its line off the screen. Does nothing if *self_p is NULL.
void progress_destroy(progress_t **self_p);
// Returns how long to wait before the next call.
int64_t progress_show(progress_t *self, const tally_t *tally);
