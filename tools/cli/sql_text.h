// The text of a query from the command line, as the compiler takes it.
#pragma once

#include "runtime/arena.h"

// The table with one row and no columns.
#define SQL_ONE_ROW "_one_row"

typedef struct {
    const char *typed;
    const char *sql;    // With FROM SQL_ONE_ROW in each SELECT that has no FROM.
    size_t *insertions; // Where, in `typed`.
    size_t insertion_count;
    bool has_star; // It may select all the columns of something.
} sql_text_t;

// Text that cannot be split into tokens is left for the compiler to refuse.
sql_text_t sql_text_new(const char *typed, arena_t *arena);
// The place in `typed` of an offset in `sql`.
size_t sql_text_locate(const sql_text_t *self, size_t offset);
// Writes a message to standard error, with its line of `text` and a caret. `at` may be SIZE_MAX, for no place.
void sql_text_complain(const char *name, const char *text, size_t at, bool is_error, const char *message);
