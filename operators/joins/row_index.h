// Finds the rows of a table by key. It is built once, and then only read.
#pragma once

#include "runtime/arena.h"

#include <stdint.h>

// Links the rows that have one key.
typedef struct row_link {
    const struct value *row;
    const struct row_link *next;
} row_link_t;

// A zeroed index must be reset before it is used.
typedef struct {
    arena_t arena;
    struct row_slot *slots;
    size_t mask;
} row_index_t;

// Empties it, with room for `count` rows.
void row_index_reset(row_index_t *self, size_t count);
void row_index_free(row_index_t *self);
// Puts the row before those that its key has already.
void row_index_add(row_index_t *self, text_t key, const struct value *row);
const row_link_t *row_index_find(const row_index_t *self, text_t key);
