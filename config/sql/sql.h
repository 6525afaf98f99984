// SQL text to operators: lexer, parser, analyzer, optimizer and planner. Everything lives in the plan's arena. A
// fault is reported to `problems` under the query's key, at its offset in the SQL.
#pragma once

#include "operators/groups/group.h"
#include "operators/joins/reference.h"
#include "operators/sources/source.h"
#include "runtime/extensions.h"

// How a column relates to the time that the watermark follows.
typedef struct {
    enum { TIME_ROLE_NONE, TIME_ROLE_INSTANT, TIME_ROLE_WINDOW } role;
    int64_t lag; // That time less the instant, or less the window's start. -1 for a session's, which varies.
} time_role_t;

// What a name in FROM stands for: a stream, or a table.
typedef struct {
    const schema_t *schema;

    const plan_node_t *node; // Of a stream.
    output_mode_t mode;
    // Optional. For each column, whether it is the event time, or a window of it, that the watermark follows.
    const bool *is_event_time;
    bool time_is_arrival; // Its source has no `event_time`.
    int64_t window_size;  // Of the longest window upstream, or 0.
    bool is_live;         // Some source upstream is.
    bool replays;         // Every source upstream does.
    bool is_alerts;
    const time_role_t *time_roles; // Optional, for each column: a query's finer account of `is_event_time`.
    const char *view;              // The SQL of a query over tables alone, which other queries read as a table.

    const source_spec_t *table; // Of a table.
    const char *watched_path;   // Of a table with `reload = true`.
    struct mirror *mirror;      // Of a table that comes from Kafka.
} relation_t;

typedef struct catalog catalog_t;

struct catalog {
    // NULL after reporting why, or in silence if that node has errors of its own. `is_path` marks FROM 'file'.
    const relation_t *(*find)(catalog_t *self, const char *name, bool is_path, problems_t *problems, const char *key,
                              size_t offset);
};

// The keys of a query.
typedef struct {
    const char *sql;
    int mode;        // An output_mode_t.
    int64_t trigger; // 0 is continuous.
    bool ordered;
    int64_t ttl; // Or TIME_NEVER.
    strings_t dedup;
    int64_t dedup_within; // Or TIME_NEVER.
    int64_t resolution;   // Or 0.
    bool has_max_keys;
    // For `tocsin sql`, whose input ends: any aggregate, ORDER BY or LIMIT gives its final answer at the end.
    bool is_batch;
} query_t;

// Adds the query's operators as nodes of `owner`, the last of which is always its own. NULL after errors.
const relation_t *sql_plan_query(plan_t *plan, const char *owner, const query_t *query, catalog_t *catalog,
                                 problems_t *problems);

// One expression over the columns of `schema`, coerced to `type` unless that is NULL. `extensions` may be NULL. NULL
// after errors.
const expr_t *sql_expression(arena_t *arena, const extensions_t *extensions, const char *sql, const schema_t *schema,
                             const type_t *type, problems_t *problems, const char *key);

// Whether the word belongs to the grammar of expressions, so that no function can have it for a name.
bool sql_is_keyword(const char *name);

// A whole table as reference data.
const reference_t *sql_reference(arena_t *arena, const char *name, const relation_t *table);
