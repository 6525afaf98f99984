// Joins. The functions add nodes as those of relational/select.h do.
#pragma once

#include "operators/expr/expr.h"
#include "operators/joins/reference.h"

typedef enum { JOIN_INNER, JOIN_LEFT, JOIN_RIGHT, JOIN_FULL, JOIN_SEMI, JOIN_ANTI } join_kind_t;

// Emits the left columns and then the right, or for SEMI and ANTI the left alone.
typedef struct {
    join_kind_t kind;
    columns_t left_keys, right_keys; // Pairs of one type that must be equal. There may be none.
    const bool *null_safe;           // For each pair: NULL matches NULL.
    const expr_t *condition;         // The rest of ON, over the left columns and then the right. Or NULL.
    const schema_t *schema;
} join_spec_t;

// A stream on the left against reference data: INNER, LEFT, SEMI or ANTI. Without keys, a conjunct
// `cidr_match(left expression, right column)` of the condition is answered from an index.
plan_node_t *lookup_plan(plan_t *plan, const char *owner, const plan_node_t *left, const reference_t *right,
                         const join_spec_t *spec);

// What the condition implies for two rows that match: lowest <= right time - left time <= highest. A bound that is
// not known is TIME_MIN or TIME_NEVER, and the rows that it would have cleared are kept for `ttl`.
typedef struct {
    int left_time, right_time; // The event-time columns, or -1.
    int64_t lowest, highest;
    int64_t ttl; // Or TIME_NEVER.
} join_range_t;

// Two streams. Its watermark is held behind both time columns of every row that it may still emit.
plan_node_t *join_plan(plan_t *plan, const char *owner, const plan_node_t *left, const plan_node_t *right,
                       const join_spec_t *spec, const join_range_t *range);
