// The logical plan. A column keeps its id wherever it goes, and there is no projection: EXTEND adds columns, names
// live in the analyzer's scopes, and the planner computes a column only where something needs it. So a condition
// moves about the plan unchanged, and pruning is a matter of not asking.
#pragma once

#include "config/sql/columns.h"
#include "operators/joins/join.h"
#include "operators/over/over.h"
#include "operators/relational/order.h"

typedef enum {
    LOGICAL_SCAN,
    LOGICAL_EXTEND,
    LOGICAL_FILTER,
    LOGICAL_EXPLODE,
    LOGICAL_WINDOW,
    LOGICAL_UNION,
    LOGICAL_JOIN,
    LOGICAL_GROUP,
    LOGICAL_DISTINCT,
    LOGICAL_OVER,
    LOGICAL_SORT,
} logical_kind_t;

// A column that tells a time which the watermark follows. Those of one clock tell the same time.
typedef struct {
    int id;
    int clock;
    time_role_t as;
} time_column_t;

typedef LIST(time_column_t) time_columns_t;

// Where an operator's spec has an index, these have a column's id.
typedef struct {
    int id;
    over_call_t over; // GROUP uses only its `call`.
    ids_t inputs;
} logical_call_t;

typedef LIST(logical_call_t) logical_calls_t;
typedef struct logical logical_t;

struct logical {
    logical_kind_t kind;
    size_t offset;
    size_t height;
    LIST(logical_t *) inputs;
    idset_t columns; // All that it can give.
    ids_t made;      // By a SCAN, EXPLODE, WINDOW or UNION, or a GROUP's window.

    time_columns_t times;
    bool is_static;   // It reads only tables.
    bool is_shuffled; // Its rows come in no order of time, and then end.
    bool time_is_arrival, is_live, replays, is_alerts;
    int64_t window_size;
    output_mode_t mode; // Set by modes_assign.

    const char *name;           // SCAN
    const relation_t *relation; // SCAN
    definitions_t definitions;  // EXTEND
    exprs_t conjuncts;          // FILTER and JOIN, in the order that they guard each other.
    ids_t keys;                 // GROUP, DISTINCT, OVER, and a JOIN's left side.
    logical_calls_t calls;      // GROUP and OVER
    window_spec_t window;       // GROUP and WINDOW
    bool window_is_implied;     // A GROUP's key is a time, whose groups close as the watermark passes it.
    int column;                 // EXPLODE's collection, or OVER's time.
    bool outer, with_position;  // EXPLODE
    LIST(ids_t) branches;       // UNION: for each input, the columns that become `made`.
    LIST(sort_key_t) order;     // SORT
    int64_t limit;              // SORT

    join_kind_t join;
    int clocks[2]; // Of each side, or -1.
    join_range_t range;
    ids_t right_keys; // The optimizer finds a join's keys.
    LIST(bool) null_safe;
};

// With the columns and traits of `input`, which may be NULL.
logical_t *logical_new(compiler_t *c, logical_kind_t kind, logical_t *input, size_t offset);
// Adds a further input, and takes account of its traits.
void logical_attach(compiler_t *c, logical_t *self, logical_t *input);
int logical_make(compiler_t *c, logical_t *self, const char *name, const type_t *type);
// These give `input` itself if there is nothing to do.
logical_t *logical_extend(compiler_t *c, logical_t *input, definitions_t definitions);
logical_t *logical_filter(compiler_t *c, logical_t *input, exprs_t conjuncts);
// It has only the keys, until the caller adds more.
logical_t *logical_keyed(compiler_t *c, logical_kind_t kind, logical_t *input, ids_t keys, size_t offset);
// Puts the stream on the left of a table, and refuses a join that could never be answered.
logical_t *logical_join(compiler_t *c, join_kind_t kind, logical_t *left, logical_t *right, exprs_t conjuncts,
                        size_t offset);
// Whether its rows are all known, and its answer is given, only when the input ends.
bool logical_is_batch(const compiler_t *c, const logical_t *self);

// Checks that each operator can run in the query's mode, and sets each one's own.
void modes_assign(compiler_t *c, logical_t *root);
// Moves each condition as far down as is safe, and finds each join's keys and time range.
logical_t *optimizer_run(compiler_t *c, logical_t *root);
