// A column of a file, or a part of a nested one, and the way from DuckDB's vectors to values.
#pragma once

#include "operators/formats/convert.h"

#include <duckdb.h>

typedef struct column {
    duckdb_type id;
    duckdb_type storage; // How a value lies in a vector, which differs for a DECIMAL.
    int scale;
    const type_t *own;    // The type that it has when no schema says otherwise.
    const type_t *target; // The type that it is read as, or NULL if it is not read.
    struct column *children;
    size_t child_count;
    const int *picks; // Of a STRUCT that is read as one: the child for each field of `target`, or -1.

    // In the current chunk.
    const void *data;
    const uint64_t *validity;
} column_t;

// Takes the logical type. False if it nests too deeply.
bool column_init(column_t *self, duckdb_logical_type logical, size_t depth, arena_t *arena);
// A name from a file, in the arena.
const char *column_name(const char *name, arena_t *arena);
// The descendant with no children that has `*before_p` others before it, or NULL. It counts those off.
column_t *column_find_leaf(const column_t *self, size_t *before_p);
void column_aim(column_t *self, const type_t *target, arena_t *arena);
void column_load(column_t *self, duckdb_vector vector);
// False after `convert_refuse`. The value borrows from the chunk and from the converter's scratch.
bool column_read(const column_t *self, size_t index, converter_t *converter, value_t *value_p);

// As column_read, for a value that is neither nested nor NULL.
bool scalar_read(const column_t *self, size_t index, converter_t *converter, value_t *value_p);
const type_t *scalar_type(duckdb_type id);
// From the column's own type to its target, by way of text, as any other format would read it.
bool scalar_convert(const column_t *self, converter_t *converter, value_t *value_p);
