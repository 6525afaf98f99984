// The rows that a join of streams keeps for one side of one key: a queue that leaves by the front.
#pragma once

#include "runtime/value.h"

// These numbers are stored.
typedef enum {
    HELD_UNMATCHED,
    HELD_MATCHED,
    HELD_DOUBTFUL, // Unmatched, but it came after rows that it could have matched had gone.
    HELD_REJECTED, // Unmatched, and already a dead letter.
} held_status_t;

typedef struct {
    value_t *values; // Owned.
    int64_t time;
    held_status_t status;
} held_t;

typedef struct {
    held_t *rows; // From `begin` up to `end`.
    size_t begin, end, capacity;
    held_t only; // Most keys never have two rows, and need no array. So this struct must not move.
} held_rows_t;

// Of rows in the order of time: the index of the first whose time is after that one, or `end`.
size_t held_rows_after(const held_rows_t *self, int64_t time);
void held_rows_insert(held_rows_t *self, size_t index, held_t row);
// Closes a gap. The caller has freed its rows' values.
void held_rows_erase(held_rows_t *self, size_t index, size_t count);
// From a sample.
size_t held_rows_weigh(const held_rows_t *self);
void held_rows_free(held_rows_t *self);
