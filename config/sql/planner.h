// The logical plan to operators. Filters and computed columns are put off until an operator needs them, and are then
// merged into as few selects as can be, which give that operator only what it and those after it read.
#pragma once

#include "config/sql/logical.h"

typedef struct {
    compiler_t *c;
    plan_t *plan;
    const char *owner;
    const query_t *keys; // The query's own, or the defaults inside reference data.
    names_t *watched;    // Collects the paths of the tables that reload.
    mirrors_t *mirrors;  // And the tables that come from Kafka.
    bool is_reference;
    bool uses_trigger, uses_ttl, uses_resolution;
} planner_t;

// An operator, and the work that is still to be done on its rows.
typedef struct {
    const plan_node_t *node;
    plan_node_t *own; // The same, if this query added it.
    ids_t layout;     // The id of each of its columns.
    definitions_t definitions;
    exprs_t conjuncts;
    bool is_ordered;
} flow_t;

// The flow of an operator that was just added.
flow_t flow_of(planner_t *p, plan_node_t *node, ids_t layout, size_t offset);
// With the columns' own names, unless `names` is given.
const schema_t *flow_schema(planner_t *p, ids_t columns, const char *const *names);
// Does the work, and leaves exactly these columns. With `names` the last operator is the query's own, and has them.
void flow_settle(planner_t *p, flow_t *flow, ids_t columns, const char *const *names);
// For `ordered`: holds a settled flow's rows until they are in order, unless they are already. `time` is the
// column to go by, or -1 for the rows' own time.
void flow_order(planner_t *p, flow_t *flow, int time, size_t offset);
columns_t flow_positions(planner_t *p, ids_t layout, ids_t columns);
// The expression over a row of that layout.
const expr_t *flow_place(planner_t *p, ids_t layout, const expr_t *value);

// The flow can give those of `needed` that the node has.
flow_t planner_lower(planner_t *p, const logical_t *node, idset_t needed);
// Lowers it, and settles it to just those.
flow_t planner_narrow(planner_t *p, const logical_t *node, idset_t needed);
flow_t planner_lower_keyed(planner_t *p, const logical_t *node, idset_t needed);
flow_t planner_lower_join(planner_t *p, const logical_t *join, idset_t needed);
// Gives the `ttl`, after warning if nothing at all would bound the state on a live input.
int64_t planner_ttl(planner_t *p, const logical_t *node, bool is_bounded, const char *keeps, const char *remedy);
