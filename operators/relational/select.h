// The stateless operators. Each function adds a node of `owner` to the plan, and borrows what it is given, which
// lives in the plan's arena. Columns are indexes in the input's schema.
#pragma once

#include "operators/expr/expr.h"
#include "runtime/plan.h"

typedef struct {
    const expr_t *where;          // Or NULL.
    const expr_t *const *columns; // One for each field of `schema`.
    const schema_t *schema;
} select_spec_t;

plan_node_t *select_plan(plan_t *plan, const char *owner, const plan_node_t *input, const select_spec_t *spec);
// NULL if the node is of another kind.
const select_spec_t *select_spec_of(const plan_node_t *node);

// The inputs have the column types of `schema`.
plan_node_t *union_plan(plan_t *plan, const char *owner, const plan_node_t *const *inputs, size_t count,
                        const schema_t *schema);

// Emits the input's columns, then the position if asked for, then an element, or a key and a value.
typedef struct {
    int column; // An ARRAY or a MAP.
    bool outer; // An empty or NULL one gives a row of NULLs.
    bool with_position;
    const schema_t *schema;
} explode_spec_t;

plan_node_t *explode_plan(plan_t *plan, const char *owner, const plan_node_t *input, const explode_spec_t *spec);
// NULL if the node is of another kind.
const explode_spec_t *explode_spec_of(const plan_node_t *node);
