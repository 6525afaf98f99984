// `tocsin-parquet`, the process that holds DuckDB, as its parent sees it. Every call blocks, so an actor leaves them to
// a side thread. One thread uses it at a time.
//
// It is started by the first call. If it dies or hangs it is started again and the call is repeated, with a warning, so
// callers see only a failure that recurs. Rows travel as pack_row makes them, one after another.
#pragma once

#include "runtime/error.h"
#include "runtime/value.h"

typedef struct companion companion_t;

// Whether the program can be found. If not, the error says how to get it. It starts nothing.
bool companion_check(tocsin_error_t *err);

// `node` is for its warnings, and outlives it. A background one yields the processor to everything else.
companion_t *companion_new(const char *node, bool is_background);
// Ends the process. Does nothing if *self_p is NULL.
void companion_destroy(companion_t **self_p);
// From any thread: the call under way, and every later one, fails at once.
void companion_cancel(companion_t *self);

// A failure that is the file's own, such as damage or a column that cannot be converted, is a TOCSIN_ERROR_USAGE, and
// names the file. Paths are taken literally: none is a pattern or a URL.

typedef struct {
    const schema_t *schema;
    int64_t rows;
    int64_t earliest; // In `time_column`. TIME_NEVER if there is none.
} parquet_facts_t;

// `time_column` may be NULL. The schema is in the arena.
bool parquet_describe(companion_t *self, const char *path, const char *time_column, arena_t *arena,
                      parquet_facts_t *facts, tocsin_error_t *err);

// A file that is being read, in its rows' order. Up to PARQUET_MOST_CURSORS may be open.
typedef struct parquet_cursor parquet_cursor_t;

enum { PARQUET_MOST_CURSORS = 64 };

// Columns and struct fields are matched by name, in any case, and converted to the schema's types. One that the file
// lacks is NULL, and so is one that is not `wanted`; NULL wants all. It copies its arguments, and makes no call.
parquet_cursor_t *parquet_open(companion_t *self, const char *path, const schema_t *schema, const bool *wanted,
                               int64_t first_row);
// Replaces `rows` with the next few, about 256 KiB of them. At the end there are none. In place of a row with a value
// that cannot be converted stands a MessagePack string, which says why; before any other row stands a nil.
bool parquet_read(parquet_cursor_t *self, buffer_t *rows, size_t *count_p, tocsin_error_t *err);
// Before its companion is destroyed. Does nothing if *self_p is NULL.
void parquet_close(parquet_cursor_t **self_p);

// False if Parquet cannot hold a column's type, with the column and the remedy. Hidden columns are passed over.
bool parquet_check_schema(const schema_t *schema, tocsin_error_t *err);

// Writes one file, in the order in which rows are added, replacing any that is there. `fill` replaces `rows` with the
// next few, which have no nil before them, and leaves none at the end. `is_restart` asks for them from the first again.
typedef bool parquet_filler_t(void *filler, bool is_restart, buffer_t *rows, tocsin_error_t *err);
// The file is synced. Its size is `*size_p`.
bool parquet_write(companion_t *self, const char *path, const schema_t *schema, parquet_filler_t *fill, void *filler,
                   int64_t *size_p, tocsin_error_t *err);
