// A store over another, in which one thread can try writes out and then keep or drop them all. Until they are kept
// only that thread sees them. Outside a draft it passes everything through.
#pragma once

#include "runtime/state/store.h"

// Takes `base`, and closes it when it is closed. NULL if `base` is.
store_t *store_draft_new(store_t *base);
// No other thread may write until the draft ends.
void store_draft_begin(store_t *store);
// Writes them as one batch.
bool store_draft_keep(store_t *store, tocsin_error_t *err);
void store_draft_drop(store_t *store);
