// The periodic savepoints of `[checkpoint] keep`, in the checkpoint folder's savepoints/. Their names start with a
// serial number, so a clock that is set back cannot make the newest pass for the oldest.
#pragma once

#include "runtime/plan.h"
#include "runtime/state/savepoint_draft.h"

typedef struct {
    const plan_t *plan;
    store_t *store;
    int64_t due_at; // By the wall clock.
    int64_t epoch;  // Of the last that was written, or at the start.
    // Asked between blocks. True gives up on a savepoint, without a word.
    bool (*is_cancelled)(void *owner);
    void *owner;
} savepoint_series_t;

// The next is due one period after the newest that is there.
void savepoint_series_init(savepoint_series_t *self, const plan_t *plan, store_t *store);
// Writes one if it is due and the store has changed, and then removes the oldest. A failure is a warning. Returns how
// long to wait before the next call.
int64_t savepoint_series_tend(savepoint_series_t *self);
