// Tells whether an alert still has the state that it had when it fired. Each node that feeds the sink has a random mark
// among its own stored keys, so the mark goes in the very batch that discards that state, whatever crash may follow.
#pragma once

#include "runtime/host.h"

// Zeroed is empty.
typedef struct {
    const plan_t *plan;
    uint64_t *marks; // For each node of the plan: 0 unless it feeds the sink.
    bool *is_reset;  // Likewise: by the reload that opened the sink.
} lineage_t;

// In `open`, while nothing else writes to the store. A node that has no mark yet gets one made of `random`.
// With no store there is one mark, and only a reload can discard state.
bool lineage_open(lineage_t *self, const host_t *host, const plan_node_t *sink, uint64_t random, tocsin_error_t *err);
void lineage_free(lineage_t *self);
// Whether a firing that was noted with that mark belongs to state that is gone.
bool lineage_disowns(const lineage_t *self, text_t alert, uint64_t mark);
// 0 if no node of that name feeds the sink.
uint64_t lineage_mark(const lineage_t *self, text_t alert);
