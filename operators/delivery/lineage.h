// Tells whether an alert still has the state that it had when it fired. Each node that feeds the sink has a random mark
// among its own stored keys, so the mark goes in the very batch that discards that state, whatever crash may follow.
#pragma once

#include "runtime/host.h"

// Zeroed is empty.
typedef struct {
    const plan_t *plan;
    uint64_t *marks; // For each node of the plan: 0 unless it feeds the sink.
} lineage_t;

// In `open`, while nothing else writes to the store. A node that has no mark yet gets one made of `random`.
bool lineage_open(lineage_t *self, const host_t *host, const plan_node_t *sink, uint64_t random, tocsin_error_t *err);
void lineage_free(lineage_t *self);
// 0 if no node of that name feeds the sink.
uint64_t lineage_mark(const lineage_t *self, text_t alert);
