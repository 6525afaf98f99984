// For an operator that leaves out rows which its readers would only discard.
#pragma once

#include "runtime/context.h"

// The nodes that take its rows by a direct call. None are given where an index serves them, and does its own sifting.
size_t context_reader_count(const context_t *self);
const plan_node_t *context_reader(const context_t *self, size_t index);
// Its outlets want rows too: those that meet each one's condition, which is made in `arena`, or all if that is NULL.
size_t context_outlet_count(const context_t *self);
const struct expr *context_outlet_condition(const context_t *self, size_t index, arena_t *arena);
// It changes whenever an outlet comes or goes, as a tap does, which is only between polls.
uint64_t context_outlet_changes(const context_t *self);
// Counts rows as if they had been emitted, and its readers had discarded them.
void context_count_sifted(context_t *self, int64_t count);
