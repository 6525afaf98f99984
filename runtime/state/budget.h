// `[state] memory`, shared among a job's operator instances. Any thread may call it.
//
// An instance may use what the others leave. When all cannot have what they want, each is sure of an equal share of
// what the small ones leave.
#pragma once

#include "runtime/state/store.h"

#include <stdint.h>

typedef struct budget budget_t;

// One instance's claim. Its fields are the budget's.
typedef struct share {
    struct share *next, **link;
    size_t bytes;
    bool wants_more;
} share_t;

// With a `limit` that is not positive it is $TOCSIN_STATE_MEMORY, or else a default that only durable state obeys.
budget_t *budget_new(int64_t limit);
// Every share has left. Does nothing if *self_p is NULL.
void budget_destroy(budget_t **self_p);
// For a reload, while no instance runs.
void budget_set_limit(budget_t *self, int64_t limit);
bool budget_is_default(const budget_t *self);

void budget_join(budget_t *self, share_t *share);
void budget_leave(budget_t *self, share_t *share);
// Notes what the instance holds, and whether it has more on disk. Returns how much it may hold.
size_t budget_claim(budget_t *self, share_t *share, size_t bytes, bool wants_more);
// Changes when others may have to give way. It takes no lock.
unsigned budget_pressure(const budget_t *self);

// The store for state that is not durable, made on first use.
store_t *budget_scratch(budget_t *self, tocsin_error_t *err);
