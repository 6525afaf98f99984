// How a reload takes state that is not durable from one instance to another: whole, through a store in memory.
#pragma once

#include "runtime/state/state.h"

// Adds every entry as a checkpoint would have it, and in place of its tallies one count for each table.
void state_export(state_t *self, lane_t lane, batch_t *batch);
// In place of state_restore: loads one lane's share of those. It keeps no hold of the store.
bool state_import(state_t *self, store_t *store, lane_t lane, tocsin_error_t *err);
// Before it is destroyed: removes what it has in the budget's scratch store.
void state_clear_scratch(state_t *self);
