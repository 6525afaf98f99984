// A mirror's rows by key. The caller locks. A row is immutable and counted, so that a view can outlive its replacement.
#pragma once

#include "operators/kafka/source/partition.h"
#include "operators/kafka/table/mirror.h"

typedef struct mirror_row {
    atomic_size_t holders;
    text_t key;
    size_t size;
    const partition_t *partition;
    unsigned generation; // Of that partition, when the row was read.
    value_t values;      // A STRUCT.
} mirror_row_t;

// Zeroed is empty.
typedef struct {
    void *tree;
    size_t count;
    size_t bytes;
} rows_t;

// Adds or replaces. False, with nothing changed, if all the rows would then take more than `limit` bytes.
bool rows_put(rows_t *self, text_t key, const schema_t *schema, const value_t *values, const partition_t *partition,
              size_t limit);
// Returns whether the key had a row.
bool rows_remove(rows_t *self, text_t key);
// Removes those whose partition is gone, or was read afresh and no longer had them. Returns whether there were any.
bool rows_sweep(rows_t *self);
mirror_view_t rows_view(const rows_t *self);
void rows_free(rows_t *self);
