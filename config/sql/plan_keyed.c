// GROUP BY, DISTINCT, OVER and ORDER BY.
#include "config/sql/planner.h"

#include "operators/aggregates/accumulator.h"

// Those whose results are needed. What they read is added to `reads`.
static logical_calls_t needed_calls(planner_t *p, const logical_t *node, idset_t needed, idset_t *reads) {
    logical_calls_t calls = {0};
    for (size_t i = 0; i < node->calls.count; i++) {
        logical_call_t call = node->calls.items[i];
        if (!idset_has(needed, call.id))
            continue;
        idset_add_all(p->c, reads, call.inputs);
        idset_add(p->c, reads, call.over.call.filter);
        APPEND(p->c, calls, call);
    }
    return calls;
}

static over_call_t place_call(planner_t *p, logical_call_t call, ids_t layout) {
    over_call_t placed = call.over;
    columns_t inputs = flow_positions(p, layout, call.inputs);
    placed.call.inputs = inputs.indexes;
    placed.call.filter = ids_find(layout, call.over.call.filter);
    if (placed.kind == OVER_LAG) {
        placed.lag.column = inputs.indexes[0];
        placed.lag.fallback = inputs.count > 1 ? inputs.indexes[1] : -1;
    }
    return placed;
}

// From here on the columns go by the names that the select list gave them. Before, they are named for what they
// compute, which is what the signature of stored state should say.
static const schema_t *aliased_schema(planner_t *p, ids_t layout, size_t first) {
    for (size_t i = first; i < layout.count; i++) {
        attribute_t *attribute = &p->c->attributes.items[layout.items[i]];
        attribute->name = attribute->alias ? attribute->alias : attribute->name;
    }
    return flow_schema(p, layout, NULL);
}

// Whether it keeps something of every row, as count(DISTINCT) does.
static bool grows(const aggregate_call_t *call) {
    const accumulator_t *accumulator = call->aggregate ? aggregate_accumulator(call->aggregate) : NULL;
    return accumulator && !accumulator->is_small && !accumulator->is_sketch;
}

static ids_t copy_ids(planner_t *p, ids_t ids) {
    ids_t copy = {0};
    for (size_t i = 0; i < ids.count; i++)
        APPEND(p->c, copy, ids.items[i]);
    return copy;
}

// The column that an OVER is ordered by, if that is exactly an event time. Or -1.
static int ordering_time(const logical_t *node) {
    const logical_t *input = node->inputs.items[0];
    for (size_t i = 0; node->kind == LOGICAL_OVER && i < input->times.count; i++) {
        time_column_t time = input->times.items[i];
        if (time.id == node->column && time.as.role == TIME_ROLE_INSTANT && time.as.lag == 0)
            return time.id;
    }
    return -1;
}

static flow_t ordered_input(planner_t *p, const logical_t *node, idset_t reads) {
    flow_t input = planner_narrow(p, node->inputs.items[0], reads);
    if (node->inputs.items[0]->mode != OUTPUT_COMPLETE)
        flow_order(p, &input, ordering_time(node), node->offset);
    return input;
}

static flow_t ordered_output(planner_t *p, plan_node_t *node, ids_t layout, size_t offset) {
    flow_t flow = flow_of(p, node, layout, offset);
    flow.is_ordered = true;
    return flow;
}

static flow_t lower_group(planner_t *p, const logical_t *node, idset_t needed) {
    bool has_window = node->window.kind != WINDOW_NONE;
    idset_t reads = {0};
    idset_add_all(p->c, &reads, node->keys);
    idset_add(p->c, &reads, has_window ? node->window.time : -1);
    logical_calls_t calls = needed_calls(p, node, needed, &reads);
    flow_t input = ordered_input(p, node, reads);

    ids_t layout = copy_ids(p, node->keys);
    if (has_window)
        APPEND(p->c, layout, node->made.items[0]);
    aggregate_call_t *placed = ARENA_NEW(p->c->arena, aggregate_call_t, calls.count);
    bool any_grows = false;
    for (size_t i = 0; i < calls.count; i++) {
        placed[i] = place_call(p, calls.items[i], input.layout).call;
        any_grows |= grows(&placed[i]);
        APPEND(p->c, layout, calls.items[i].id);
    }
    bool is_bounded = has_window ? node->window.follows_watermark : !node->keys.count && !any_grows;
    is_bounded |= p->keys->has_max_keys && !has_window && !any_grows;
    group_spec_t spec = {
        .keys = flow_positions(p, input.layout, node->keys),
        .window = node->window,
        .calls = placed,
        .call_count = calls.count,
        .mode = node->mode,
        .trigger = node->mode == OUTPUT_APPEND ? 0 : p->keys->trigger,
        .ttl = planner_ttl(p, node, is_bounded,
                           node->keys.count || has_window ? "this aggregate keeps every group"
                                                          : "this aggregate keeps values",
                           "group by a window of the event time in append or update mode"),
        .schema = aliased_schema(p, layout, 0),
    };
    spec.window.time = has_window ? ids_find(input.layout, node->window.time) : -1;
    p->uses_trigger |= node->mode != OUTPUT_APPEND;
    return ordered_output(p, group_plan(p->plan, p->owner, input.node, arena_copy(p->c->arena, &spec, sizeof spec)),
                          layout, node->offset);
}

static flow_t lower_distinct(planner_t *p, const logical_t *node) {
    flow_t input = ordered_input(p, node, node->columns);
    int64_t ttl =
        planner_ttl(p, node, p->keys->has_max_keys, "DISTINCT keeps every row", "use `dedup` with `dedup_within`");
    columns_t keys = flow_positions(p, input.layout, node->keys);
    return ordered_output(p, dedup_plan(p->plan, p->owner, input.node, keys, TIME_NEVER, ttl), input.layout,
                          node->offset);
}

static flow_t lower_over(planner_t *p, const logical_t *node, idset_t needed) {
    logical_calls_t calls = needed_calls(p, node, needed, &needed);
    if (!calls.count)
        return planner_lower(p, node->inputs.items[0], needed);
    idset_add_all(p->c, &needed, node->keys);
    idset_add(p->c, &needed, node->column);
    flow_t input = ordered_input(p, node, needed);

    ids_t layout = copy_ids(p, input.layout);
    over_call_t *placed = ARENA_NEW(p->c->arena, over_call_t, calls.count);
    bool is_bounded = true;
    for (size_t i = 0; i < calls.count; i++) {
        placed[i] = place_call(p, calls.items[i], input.layout);
        bool expires = placed[i].frame.is_range && placed[i].frame.start != FRAME_UNBOUNDED;
        bool each_key_is_bounded = placed[i].frame.start != FRAME_UNBOUNDED || !grows(&placed[i].call);
        is_bounded &= node->keys.count && !p->keys->has_max_keys ? expires : each_key_is_bounded;
        p->uses_resolution |= expires;
        APPEND(p->c, layout, calls.items[i].id);
    }
    over_spec_t spec = {
        .keys = flow_positions(p, input.layout, node->keys),
        .time = ids_find(input.layout, node->column),
        .calls = placed,
        .call_count = calls.count,
        .resolution = p->keys->resolution,
        .ttl =
            planner_ttl(p, node, is_bounded, node->keys.count ? "this OVER keeps every key" : "this OVER keeps values",
                        "use only frames of RANGE INTERVAL ... PRECEDING"),
        .schema = aliased_schema(p, layout, input.layout.count),
    };
    return ordered_output(p, over_plan(p->plan, p->owner, input.node, arena_copy(p->c->arena, &spec, sizeof spec)),
                          layout, node->offset);
}

static flow_t lower_sort(planner_t *p, const logical_t *node, idset_t needed) {
    size_t count = node->order.count;
    for (size_t i = 0; i < count; i++)
        idset_add(p->c, &needed, node->order.items[i].column);
    flow_t input = ordered_input(p, node, needed);
    sort_key_t *keys = ARENA_NEW(p->c->arena, sort_key_t, count);
    for (size_t i = 0; i < count; i++) {
        keys[i] = node->order.items[i];
        keys[i].column = ids_find(input.layout, keys[i].column);
    }
    return ordered_output(p, sort_plan(p->plan, p->owner, input.node, keys, count, node->limit), input.layout,
                          node->offset);
}

flow_t planner_lower_keyed(planner_t *p, const logical_t *node, idset_t needed) {
    switch (node->kind) {
    case LOGICAL_GROUP:
        return lower_group(p, node, needed);
    case LOGICAL_DISTINCT:
        return lower_distinct(p, node);
    case LOGICAL_OVER:
        return lower_over(p, node, needed);
    default:
        return lower_sort(p, node, needed);
    }
}
