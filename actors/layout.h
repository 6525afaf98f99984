// Where a plan runs: its tasks, and the pipes between them. Every pipe leads to a task of greater depth, so the tasks
// form a DAG and backpressure cannot close a loop.
#pragma once

#include "actors/spread.h"

typedef struct {
    size_t *tasks; // For each instance.
    size_t count;
} placement_t;

typedef struct {
    const plan_node_t *node;
    size_t port;
} route_target_t;

typedef enum {
    ROUTE_FORWARD, // Each instance feeds its like.
    ROUTE_HASH,    // Each row goes to the instance that has its key.
    ROUTE_GATHER,  // Several instances feed one.
} route_kind_t;

// A node's output on its way to other tasks. Inputs that want the same rows in the same tasks share a route, so a row
// crosses once however many rules read it.
typedef struct {
    const plan_node_t *from;
    bool rejects;
    route_kind_t kind;
    columns_t keys; // Of ROUTE_HASH.
    const schema_t *schema;
    bool *sent; // For each column.
    placement_t to;
    route_target_t *targets;
    size_t target_count;
    // Its rows meet those of another route in a node that minds order, so its watermarks must keep their place among
    // that route's rows too.
    bool races;
    int overtakes_by;                // As in plan_input_t, if every target has the same column. Else -1.
    const struct combiner *combiner; // That of its only target, or NULL.
} route_t;

// One route's share of a pipe.
typedef struct {
    size_t route;
    size_t from_lane;
    size_t to_lane;
} channel_t;

typedef struct {
    size_t from;
    size_t to;
    channel_t *channels;
    size_t channel_count;
} layout_pipe_t;

typedef struct {
    const plan_node_t *node;
    lane_t lane;
} layout_member_t;

typedef struct {
    size_t *items;
    size_t count;
} pipe_list_t;

typedef struct {
    const char *name;
    size_t depth; // 0 for a source's task, which has no inputs.
    layout_member_t *members;
    size_t member_count;
    pipe_list_t inputs;
    pipe_list_t outputs;
} layout_task_t;

typedef struct layout {
    arena_t arena;
    const plan_t *plan;
    const spread_t *spreads; // For each node.
    placement_t *placements; // For each node.
    layout_task_t *tasks;
    size_t task_count;
    route_t *routes;
    size_t route_count;
    layout_pipe_t *pipes;
    size_t pipe_count;
} layout_t;

// The finished plan outlives the layout.
layout_t *layout_new(const plan_t *plan);
void layout_destroy(layout_t **self_p);

static inline bool placement_equal(placement_t left, placement_t right) {
    return left.count == right.count && memcmp(left.tasks, right.tasks, left.count * sizeof(size_t)) == 0;
}

// Whether that input is a direct call.
static inline bool layout_is_fused(const layout_t *self, const plan_node_t *node, size_t port) {
    return placement_equal(self->placements[node->index], self->placements[node->inputs[port].from->index]);
}
