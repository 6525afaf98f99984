// The order in which nodes are listed.
#pragma once

#include "actors/control/stats.h"

typedef struct {
    size_t node;
    const char *branch; // The lines that join it to the input that it is listed under.
} graph_row_t;

// A row for each node, as a tree: each is listed once, under the latest of its inputs in the plan.
graph_row_t *graph_as_tree(const stats_t *stats, arena_t *arena);
// A row for each node, the greatest weight first.
graph_row_t *graph_by_weight(const stats_t *stats, const double *weights, arena_t *arena);
