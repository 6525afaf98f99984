// How many instances each node of a plan has. It is decided before and apart from fusion, so that `chain` changes
// where an operator runs and never what it sees.
#pragma once

#include "runtime/plan.h"

typedef struct {
    size_t instances;
    // The keyed node whose exchange decides which instance a row is in. Nodes with one anchor pass rows lane to
    // lane. NULL for a node that can only have one instance.
    const plan_node_t *anchor;
    bool leads_to_order; // It minds order, or its rows can reach a node that does.
    bool leads_to_race;  // It or a node downstream has several inputs, and leads to order.
} spread_t;

// An item for each node of the finished plan.
const spread_t *spread_plan(const plan_t *plan, arena_t *arena);
