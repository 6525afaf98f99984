// One Parquet file, read in its rows' order, a chunk at a time. Errors do not name the file.
#pragma once

#include "operators/lake/companion.h"

#include <duckdb.h>

typedef struct reader reader_t;

// Learns the file's columns.
reader_t *reader_open(duckdb_database database, const char *path, tocsin_error_t *err);
// Does nothing if *self_p is NULL.
void reader_destroy(reader_t **self_p);

const char *reader_path(const reader_t *self);
// It lives as long as the reader.
arena_t *reader_arena(reader_t *self);
// Appends what tells this file from another at the same path.
void reader_identify(const reader_t *self, buffer_t *out);

// A reader serves for one of these two.
bool reader_describe(reader_t *self, const char *time_column, parquet_facts_t *facts, tocsin_error_t *err);
bool reader_start(reader_t *self, const schema_t *schema, const bool *wanted, int64_t first_row, tocsin_error_t *err);
// Appends the next rows, as parquet_read gives them.
bool reader_read(reader_t *self, buffer_t *rows, size_t *count_p, tocsin_error_t *err);
