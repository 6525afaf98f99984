// Sorts a segment's rows into Hive's `column=value` folders.
#pragma once

#include "operators/lake/sink/sink.h"
#include "runtime/pack.h"

// Sets the target's `partition_by`, if its schema can be divided by these columns.
bool partition_choose(lake_target_t *target, strings_t names, arena_t *arena, tocsin_error_t *err);

typedef struct {
    text_t key;                // Its values, packed.
    const char *folder;        // From the target's: empty, or ending with a slash.
    const char *const *values; // As a Delta log spells them.
    bool is_shortened;         // A value was too long for a folder's name.
    text_t *stretches;         // Of neighbouring rows.
    size_t stretch_count;
    int64_t rows;
} partition_t;

typedef struct {
    const partition_t *items; // The same rows always give the same order.
    size_t count;
    const schema_t *schema; // Of the files.
    size_t width;           // Of the rows.
    const int *places;      // For each of their columns, its place in `partition_by`, or -1.
} partitions_t;

// With no `partition_by` there is one, even for no rows. False if the rows are damaged.
bool partitions_sort(partitions_t *self, const lake_target_t *target, text_t rows, arena_t *arena);

typedef struct {
    const partitions_t *all;
    const partition_t *partition;
    size_t next;
    unpacker_t stretch;
} partition_reader_t;

// A parquet_filler_t, for a partition_reader_t.
bool partition_fill(void *reader, bool is_restart, buffer_t *rows, tocsin_error_t *err);
