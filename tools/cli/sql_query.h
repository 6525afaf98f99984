// Plans a query from the command line. Every input is a table, as the compiler gives tables the batch answer whatever
// the order of their rows. The first is still read as it is used: only what is sorted or joined to is held.
#pragma once

#include "config/sql/sql.h"
#include "tools/cli/sql_stdin.h"
#include "tools/cli/sql_text.h"

typedef struct {
    catalog_t catalog;
    const arguments_t *arguments;
    sql_text_t text;
    int64_t max_record;
    sql_input_t **inputs;
    size_t input_count;
    sql_stdin_t piped; // Its `input` is NULL unless the query reads it.

    // Of the last planning.
    arena_t arena;
    plan_t *plan;
    const plan_node_t *result;
    const plan_node_t *piped_node; // NULL unless standard input is read once, and as it comes.
    size_t piped_uses;
} sql_query_t;

// Infers the schemas and plans. False after printing why not.
bool sql_query_prepare(sql_query_t *self, const arguments_t *arguments);
// After standard input's schema has changed. If the query does not fit the new one it warns, and keeps `former`.
bool sql_query_adapt(sql_query_t *self, const schema_t *former);
void sql_query_free(sql_query_t *self);
