// The keys of a query, which an alert with `sql` has too.
#pragma once

#include "config/node.h"

typedef struct {
    query_t query;
    const char *trigger;
} query_keys_t;

// All but `sql`.
extern const option_t query_options[];

// Plans the query as part of the node. NULL after errors.
const relation_t *query_node_plan(node_t *node, query_keys_t *keys);
