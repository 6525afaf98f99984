// The keys of a query, which an alert with `sql` has too.
#pragma once

#include "config/node.h"

typedef struct {
    query_t query;
    const char *trigger;
    int64_t max_keys;
} query_keys_t;

// All but `sql`.
extern const option_t query_options[];

// For a node that has been planned: gives its keyed steps their `max_keys`.
void query_limit_keys(node_t *node, const query_keys_t *keys);

// Plans the query as part of the node. NULL after errors.
const relation_t *query_node_plan(node_t *node, query_keys_t *keys);
