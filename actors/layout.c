#include "actors/layout.h"

#include "actors/routing.h"
#include "runtime/memory.h"

#include <assert.h>
#include <stdlib.h>

#define NO_TASK SIZE_MAX

// The tasks that the nodes of one depth share. Each is made when it is first needed.
typedef struct {
    size_t *tasks;
    size_t singles; // Nodes with one instance placed so far: they are dealt out in turn.
} stage_t;

static size_t add_task(layout_t *self, const char *name, lane_t lane, size_t depth) {
    self->tasks = arena_grow(&self->arena, self->tasks, self->task_count, sizeof(*self->tasks));
    self->tasks[self->task_count] = (layout_task_t){
        .name = lane.count > 1 ? arena_printf(&self->arena, "%s.%zu", name, lane.index) : name,
        .depth = depth,
    };
    return self->task_count++;
}

static size_t stage_task(layout_t *self, stage_t *stage, size_t depth, lane_t lane) {
    size_t width = self->plan->parallelism;
    assert(width > 0);
    if (!stage->tasks) {
        stage->tasks = ARENA_NEW(&self->arena, size_t, width);
        for (size_t i = 0; i < width; i++)
            stage->tasks[i] = NO_TASK;
    }
    size_t index = lane.count > 1 ? lane.index : stage->singles++ % width;
    if (stage->tasks[index] == NO_TASK)
        stage->tasks[index] =
            add_task(self, arena_printf(&self->arena, "stage-%zu", depth), (lane_t){index, width}, depth);
    return stage->tasks[index];
}

static size_t depth_of(const layout_t *self, const plan_node_t *node) {
    return self->tasks[self->placements[node->index].tasks[0]].depth;
}

static size_t depth_after_inputs(const layout_t *self, const plan_node_t *node) {
    size_t depth = 0;
    for (size_t port = 0; port < node->input_count; port++)
        if (depth <= depth_of(self, node->inputs[port].from))
            depth = depth_of(self, node->inputs[port].from) + 1;
    return depth;
}

static bool can_fuse(const layout_t *self, const plan_node_t *node) {
    if (!self->plan->chain || node->input_count == 0 || node->traits & OPERATOR_ALONE)
        return false;
    const plan_node_t *first = node->inputs[0].from;
    const spread_t *spread = &self->spreads[node->index];
    if (spread->instances != self->placements[first->index].count || first->traits & OPERATOR_ALONE)
        return false;
    for (size_t port = 1; port < node->input_count; port++)
        if (!placement_equal(self->placements[node->inputs[port].from->index], self->placements[first->index]))
            return false;
    if (spread->instances > 1)
        return spread->anchor != node;
    // Decoding keeps a core busy, so state is kept on another.
    return !(node->traits & OPERATOR_KEYED) || depth_of(self, first) > 0;
}

static void place(layout_t *self, stage_t *stages, const plan_node_t *node) {
    size_t count = self->spreads[node->index].instances;
    size_t *tasks = ARENA_NEW(&self->arena, size_t, count);
    size_t depth = depth_after_inputs(self, node);
    bool fuses = can_fuse(self, node);
    for (lane_t lane = {0, count}; lane.index < count; lane.index++) {
        if (fuses)
            tasks[lane.index] = self->placements[node->inputs[0].from->index].tasks[lane.index];
        else if (!self->plan->chain || depth == 0 || node->traits & OPERATOR_ALONE)
            tasks[lane.index] = add_task(self, node->name, lane, depth);
        else
            tasks[lane.index] = stage_task(self, &stages[depth], depth, lane);
        layout_task_t *task = &self->tasks[tasks[lane.index]];
        task->members = arena_grow(&self->arena, task->members, task->member_count, sizeof(*task->members));
        task->members[task->member_count++] = (layout_member_t){node, lane};
    }
    self->placements[node->index] = (placement_t){tasks, count};
}

layout_t *layout_new(const plan_t *plan) {
    layout_t *self = memory_zalloc(1, sizeof(*self));
    self->plan = plan;
    self->spreads = spread_plan(plan, &self->arena);
    self->placements = ARENA_NEW(&self->arena, placement_t, plan->node_count);
    stage_t *stages = ARENA_NEW(&self->arena, stage_t, plan->node_count);
    for (size_t i = 0; i < plan->node_count; i++)
        place(self, stages, plan->nodes[i]);
    routing_connect(self);
    return self;
}

void layout_destroy(layout_t **self_p) {
    if (!*self_p)
        return;
    arena_free(&(*self_p)->arena);
    free(*self_p);
    *self_p = NULL;
}
