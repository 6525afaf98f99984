// A block of memory for each of the keys that were written to most lately, within a bound. It is never stored.
#pragma once

#include "runtime/state/state.h"

typedef struct {
    state_t *memory; // NULL until the first write.
    state_table_t *table;
    struct recollection *oldest, *newest;
    size_t bytes;
    size_t limit;
    bool has_forgotten;
} recall_t;

// Start with `{.limit = ...}`.
void recall_free(recall_t *self);
// Lends the key's block until the next write. It is zeroed if it is new, or has had to grow.
void *recall_write(recall_t *self, text_t key, size_t size);
// NULL if there is none.
const void *recall_read(const recall_t *self, text_t key);
