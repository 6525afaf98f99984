// A catalog for SQL to be tried on. Each test is a process of its own, and has one.
//
//     e, f      live streams    ts TIMESTAMP (the event time), host STRING, v INT, s STRING
//     updates   the same, in update mode
//     untimed   the same, with the arrival as its time
//     hosts     a table         host, team: (a, red), (b, blue), (b, green). It reloads.
//     holes     a table         host: a, NULL
#pragma once

#include "config/sql/sql.h"
#include "tests/support/harness.h"

typedef struct {
    harness_t *h;
    query_t query; // The keys of the next query. They are reset after it.
    const relation_t *result;
    const char *error, *warning; // The last of each, or "".
    size_t offset;               // Of the last of either.
} sql_fixture_t;

extern sql_fixture_t sql_fixture;

// A query starts a new plan. NULL if it is refused.
const relation_t *fixture_compile(const char *sql);
// Adds a query to the plan, which can read the last one as `earlier`.
const relation_t *fixture_compile_next(const char *sql);
// Pushes lines such as "e: 1s | a | 5 | x" or "e: watermark 1m" through the last query, and gives its rows.
const char *fixture_play(const char *script);
const char *fixture_run(const char *sql, const char *script);
// The query's operators, a line each, with what each select does.
const char *fixture_operators(const char *sql);
const char *fixture_columns(const char *sql);
// An expression's value and type, as in "3 INT", or its error.
const char *fixture_value(const char *expression);
// `@` marks where the error must point.
void fixture_expect_refusal(const char *marked_sql, const char *part_of_message);
// `open` and `close`, each that many times, around the middle.
const char *fixture_nest(const char *open, const char *middle, const char *close, size_t count);
PRINTF_LIKE(1) const char *fixture_printf(const char *format, ...);
