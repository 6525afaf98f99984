// The streams that every topology has.
#include "config/node.h"

const char *const builtin_stream_names[] = {"_dead_letters", "_health", NULL};

const relation_t *builtin_stream_plan(plan_t *plan, size_t index, bool is_live) {
    plan_node_t *node = index == 0 ? dead_letters_plan(plan) : health_plan(plan);
    node->is_result = true;
    bool *is_event_time = ARENA_NEW(plan->arena, bool, node->schema->field_count);
    is_event_time[0] = true;
    relation_t *relation = ARENA_NEW(plan->arena, relation_t, 1);
    *relation = (relation_t){.schema = node->schema,
                             .node = node,
                             .is_event_time = is_event_time,
                             .time_is_arrival = true,
                             .is_live = is_live};
    return relation;
}
