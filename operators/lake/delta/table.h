// A Delta table in a local folder, as its log tells it. Calls block. One thread uses it at a time.
#pragma once

#include "operators/lake/companion.h"
#include "runtime/option.h"

typedef struct delta_table delta_table_t;

typedef struct {
    const char *path;   // From the table's folder unless it is absolute, and not escaped.
    int64_t size, rows; // `rows` may be -1.
    // For each partition column, in the table's order, as the log spells it. NULL is a NULL.
    const char *const *partition_values;
} delta_file_t;

typedef struct {
    const delta_file_t *items;
    size_t count;
} delta_files_t;

// Lent until the table next moves.
typedef struct {
    int64_t version; // -1 if there is no table yet, and then the rest is empty.
    const char *id;  // Differs in a table that was made anew.
    const schema_t *schema;
    strings_t partition_columns;
} delta_head_t;

// Whether the folder has a log.
bool delta_is_table(const char *folder);

// It reads nothing yet. The companion is for the log's checkpoints, and outlives it.
delta_table_t *delta_table_new(const char *folder, companion_t *companion);
// Does nothing if *self_p is NULL.
void delta_table_destroy(delta_table_t **self_p);
const delta_head_t *delta_table_head(const delta_table_t *self);

// A table that needs a reader feature which is lacking is a TOCSIN_ERROR_USAGE that names it.

// Moves to that version, or with -1 to the latest. `files` is optional: the snapshot's, sorted by path, in the arena.
bool delta_table_load(delta_table_t *self, int64_t version, arena_t *arena, delta_files_t *files, tocsin_error_t *err);

typedef struct {
    bool exists;         // Otherwise the table has not moved.
    delta_files_t added; // With new rows, sorted by path. A compaction adds none.
    bool removes_rows;   // It is a delete, an update or an overwrite.
} delta_step_t;

// Moves to the next version, if there is one. It fails if that has been cleaned out of the log, or the table is gone.
bool delta_table_step(delta_table_t *self, arena_t *arena, delta_step_t *step, tocsin_error_t *err);

// The last version that this writer has committed, or -1, as of the head.
int64_t delta_table_transaction(const delta_table_t *self, const char *writer);

typedef struct {
    const char *writer; // With `number`, the transaction's id.
    int64_t number;
    const schema_t *schema; // With the partition columns.
    strings_t partition_columns;
    delta_files_t files;
    bool replaces; // The table's other files are removed.
} delta_commit_t;

// Moves to the latest version, and fails with TOCSIN_ERROR_USAGE unless rows like these may be committed: it names the
// column, or the writer feature. A table that is not there suits any.
bool delta_table_check(delta_table_t *self, const delta_commit_t *commit, tocsin_error_t *err);
// Adds one durable log entry, making the table or adding columns if need be, and tries again for as long as other
// writers get there first. It does nothing if the writer has committed that number already.
bool delta_table_commit(delta_table_t *self, const delta_commit_t *commit, tocsin_error_t *err);

// A partition value, between a value and the log's spelling. NULL is a NULL.
const char *delta_spell_partition(arena_t *arena, const type_t *type, value_t value);
bool delta_read_partition(arena_t *arena, const type_t *type, const char *spelt, value_t *value_p);
