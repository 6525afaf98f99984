// `max_keys`: keeps an operator's first table to a number of entries, by evicting those longest without a row.
//
// The order of use is a second state, the ledger, whose deadlines are serial numbers. So it spills and is restored like
// any other, and which key goes depends neither on the memory budget nor on restarts.
#pragma once

#include "runtime/context.h"

typedef struct key_cap key_cap_t;

// Borrows the ledger, which has no tables yet. `kind` and `owner` are those of `keys`.
key_cap_t *key_cap_new(context_t *context, state_t *ledger, const state_class_t *kind, void *owner);
void key_cap_destroy(key_cap_t **self_p);
// Once both states have been restored.
void key_cap_start(key_cap_t *self);
// In place of the operator's `record`.
void key_cap_record(void *object, size_t port, const record_t *record);
// Brings the ledger up to date.
void key_cap_catch_up(key_cap_t *self);
// The same, and evicts.
void key_cap_settle(key_cap_t *self);
