// For an operator that leaves out rows which its one reader would only discard.
#pragma once

#include "runtime/context.h"

// The one node that takes its rows by a direct call, or NULL.
const plan_node_t *context_sole_reader(const context_t *self);
// Its outlets want rows too: those that meet each one's condition, which is made in `arena`, or all if that is NULL.
size_t context_outlet_count(const context_t *self);
const struct expr *context_outlet_condition(const context_t *self, size_t index, arena_t *arena);
// It changes whenever an outlet comes or goes, as a tap does, which is only between polls.
uint64_t context_outlet_changes(const context_t *self);
// Counts rows as if they had been emitted, and the sole reader had discarded them.
void context_count_sifted(context_t *self, int64_t count);
