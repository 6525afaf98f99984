// A query's rows on standard output: JSON lines, or an aligned table. A table's widths come from its first rows, which
// are held; a later cell that is wider widens its column from there on, and is never cut.
#pragma once

#include "runtime/record.h"

typedef struct sql_output sql_output_t;

sql_output_t *sql_output_new(bool as_table);
void sql_output_destroy(sql_output_t **self_p);
// Starts a run of rows, and returns where to send them. The schema is borrowed until sql_output_finish.
receiver_t sql_output_start(sql_output_t *self, const schema_t *schema);
// Writes what is due, and returns how long the caller may wait before it calls again.
int64_t sql_output_flush(sql_output_t *self);
// Writes all of the run. A table that has had no rows gets its header if this run `is_last`.
void sql_output_finish(sql_output_t *self, bool is_last);
// The errno of the write that failed, after which nothing is written; or zero.
int sql_output_failure(const sql_output_t *self);
