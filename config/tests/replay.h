// A live topology on recorded input: it stores, sends and listens to nothing, and prints what would have fired.
#pragma once

#include "config/topology.h"

typedef struct {
    topology_hooks_t hooks; // First, so that the hooks lead here.
    pairs_t files;          // Sources' names, and the paths that they read instead.
} replay_t;

// A source that `files` does not name is empty.
replay_t replay_of(pairs_t files);
// The path that a source reads, or NULL.
const char *replay_find(const replay_t *self, const char *source);
