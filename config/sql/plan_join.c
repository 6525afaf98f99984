// Joins, and the plans of the reference data that they look up.
#include "config/sql/planner.h"

#include "config/sql/timing.h"

static const query_t reference_keys = {.ttl = TIME_NEVER, .dedup_within = TIME_NEVER, .is_batch = true};

static const char *first_table(const logical_t *node) {
    while (node->inputs.count)
        node = node->inputs.items[0];
    return node->name;
}

static const reference_t *plan_reference(planner_t *outer, const logical_t *node, idset_t needed, ids_t *layout_p) {
    reference_t *reference = ARENA_NEW(outer->c->arena, reference_t, 1);
    reference->name = first_table(node);
    // Reference data inside other reference data is reloaded as part of it.
    names_t watched = {0};
    planner_t p = {.c = outer->c,
                   .plan = plan_new(outer->c->arena, reference->name),
                   .owner = outer->owner,
                   .keys = &reference_keys,
                   .watched = outer->is_reference ? outer->watched : &watched,
                   .mirrors = outer->is_reference ? outer->mirrors : &reference->mirrors,
                   .is_reference = true};
    flow_t flow = planner_narrow(&p, node, needed);
    flow.own->is_result = true;
    plan_finish(p.plan);
    reference->plan = p.plan;
    reference->result = flow.node;
    reference->watched = (strings_t){watched.items, watched.count};
    *layout_p = flow.layout;
    return reference;
}

// Guarded as a filter is, except where that would hide cidr_match() from the index, or only slow a time range.
static const expr_t *condition_of(compiler_t *c, const logical_t *join) {
    bool needs_guards = false;
    for (size_t i = 0; i < join->conjuncts.count; i++) {
        const expr_t *condition = join->conjuncts.items[i];
        if (!join->keys.count && expr_is_call(condition, "cidr_match"))
            return conjuncts_join(c, join->conjuncts);
        needs_guards |= expr_may_fail(condition) && !timing_is_comparison(condition);
    }
    return needs_guards ? conjuncts_filter(c, join->conjuncts) : conjuncts_join(c, join->conjuncts);
}

// Sets the layout of its output.
static const join_spec_t *make_spec(planner_t *p, const logical_t *join, ids_t left, ids_t right, ids_t *layout_p) {
    ids_t both = {0};
    for (size_t i = 0; i < left.count + right.count; i++)
        APPEND(p->c, both, i < left.count ? left.items[i] : right.items[i - left.count]);
    *layout_p = join->join == JOIN_SEMI || join->join == JOIN_ANTI ? left : both;
    join_spec_t spec = {
        .kind = join->join,
        .left_keys = flow_positions(p, left, join->keys),
        .right_keys = flow_positions(p, right, join->right_keys),
        .null_safe = join->null_safe.items,
        .condition = flow_place(p, both, condition_of(p->c, join)),
        .schema = flow_schema(p, *layout_p, NULL),
    };
    return arena_copy(p->c->arena, &spec, sizeof spec);
}

static flow_t lower_lookup(planner_t *p, const logical_t *join, const idset_t needed[2]) {
    flow_t left = planner_narrow(p, join->inputs.items[0], needed[0]);
    ids_t right = {0};
    ids_t layout = {0};
    const reference_t *reference = plan_reference(p, join->inputs.items[1], needed[1], &right);
    const join_spec_t *spec = make_spec(p, join, left.layout, right, &layout);
    flow_t flow = flow_of(p, lookup_plan(p->plan, p->owner, left.node, reference, spec), layout, join->offset);
    flow.is_ordered = left.is_ordered;
    return flow;
}

static flow_t lower_streams(planner_t *p, const logical_t *join, idset_t needed[2]) {
    idset_add(p->c, &needed[0], join->range.left_time);
    idset_add(p->c, &needed[1], join->range.right_time);
    flow_t left = planner_narrow(p, join->inputs.items[0], needed[0]);
    flow_t right = planner_narrow(p, join->inputs.items[1], needed[1]);
    join_range_t *range = arena_copy(p->c->arena, &join->range, sizeof join->range);
    range->left_time = ids_find(left.layout, range->left_time);
    range->right_time = ids_find(right.layout, range->right_time);
    range->ttl = planner_ttl(p, join, range->lowest != TIME_MIN && range->highest != TIME_NEVER, "this join keeps rows",
                             "bound the event times both ways, as in b.ts BETWEEN a.ts AND a.ts + INTERVAL 1 MINUTE");
    ids_t layout = {0};
    const join_spec_t *spec = make_spec(p, join, left.layout, right.layout, &layout);
    return flow_of(p, join_plan(p->plan, p->owner, left.node, right.node, spec, range), layout, join->offset);
}

flow_t planner_lower_join(planner_t *p, const logical_t *join, idset_t needed) {
    idset_t sides[2] = {needed, idset_union(p->c, needed, (idset_t){0})};
    for (size_t side = 0; side < 2; side++) {
        idset_add_all(p->c, &sides[side], side ? join->right_keys : join->keys);
        for (size_t i = 0; i < join->conjuncts.count; i++)
            idset_add_used(p->c, &sides[side], join->conjuncts.items[i]);
    }
    bool is_lookup = join->inputs.items[1]->is_static && join->join != JOIN_FULL;
    return is_lookup ? lower_lookup(p, join, sides) : lower_streams(p, join, sides);
}
