// The operators that keep no state.
#include "config/sql/planner.h"

#include "operators/relational/select.h"

static flow_t lower_scan(planner_t *p, const logical_t *scan) {
    const relation_t *relation = scan->relation;
    if (!relation->table)
        return (flow_t){.node = relation->node, .layout = scan->made};
    if (relation->watched_path)
        APPEND(p->c, *p->watched, relation->watched_path);
    if (relation->mirror)
        APPEND(p->c, *p->mirrors, relation->mirror);
    plan_node_t *source = source_plan(p->plan, p->is_reference ? scan->name : p->owner, relation->table);
    source->is_result = false;
    return flow_of(p, source, scan->made, scan->offset);
}

static flow_t lower_extend(planner_t *p, const logical_t *node, idset_t needed) {
    definitions_t definitions = node->definitions;
    for (size_t i = definitions.count; i-- > 0;)
        if (idset_has(needed, definitions.items[i].id))
            idset_add_used(p->c, &needed, definitions.items[i].value);
    flow_t flow = planner_lower(p, node->inputs.items[0], needed);
    for (size_t i = 0; i < definitions.count; i++)
        if (idset_has(needed, definitions.items[i].id))
            APPEND(p->c, flow.definitions, definitions.items[i]);
    return flow;
}

static flow_t lower_filter(planner_t *p, const logical_t *node, idset_t needed) {
    for (size_t i = 0; i < node->conjuncts.count; i++)
        idset_add_used(p->c, &needed, node->conjuncts.items[i]);
    flow_t flow = planner_lower(p, node->inputs.items[0], needed);
    for (size_t i = 0; i < node->conjuncts.count; i++)
        APPEND(p->c, flow.conjuncts, node->conjuncts.items[i]);
    return flow;
}

// EXPLODE and WINDOW.
static flow_t lower_expansion(planner_t *p, const logical_t *node, idset_t needed) {
    int column = node->kind == LOGICAL_EXPLODE ? node->column : node->window.time;
    idset_add(p->c, &needed, column);
    flow_t input = planner_narrow(p, node->inputs.items[0], needed);
    ids_t layout = {0};
    for (size_t i = 0; i < input.layout.count + node->made.count; i++)
        APPEND(p->c, layout, i < input.layout.count ? input.layout.items[i] : node->made.items[i - input.layout.count]);
    const schema_t *schema = flow_schema(p, layout, NULL);
    plan_node_t *added = NULL;
    if (node->kind == LOGICAL_EXPLODE) {
        explode_spec_t spec = {ids_find(layout, column), node->outer, node->with_position, schema};
        added = explode_plan(p->plan, p->owner, input.node, arena_copy(p->c->arena, &spec, sizeof spec));
    } else {
        window_spec_t *spec = arena_copy(p->c->arena, &node->window, sizeof node->window);
        spec->time = ids_find(layout, column);
        added = window_assign_plan(p->plan, p->owner, input.node, spec, schema);
    }
    flow_t flow = flow_of(p, added, layout, node->offset);
    flow.is_ordered = input.is_ordered;
    return flow;
}

static flow_t lower_union(planner_t *p, const logical_t *node, idset_t needed) {
    ids_t layout = idset_common(p->c, node->columns, needed);
    columns_t positions = flow_positions(p, node->made, layout);
    const plan_node_t **inputs = ARENA_NEW(p->c->arena, const plan_node_t *, node->inputs.count);
    for (size_t i = 0; i < node->inputs.count; i++) {
        ids_t columns = {0};
        for (size_t j = 0; j < positions.count; j++)
            APPEND(p->c, columns, node->branches.items[i].items[positions.indexes[j]]);
        idset_t wanted = {0};
        idset_add_all(p->c, &wanted, columns);
        flow_t input = planner_lower(p, node->inputs.items[i], wanted);
        flow_settle(p, &input, columns, NULL);
        inputs[i] = input.node;
    }
    const schema_t *schema = flow_schema(p, layout, NULL);
    return flow_of(p, union_plan(p->plan, p->owner, inputs, node->inputs.count, schema), layout, node->offset);
}

flow_t planner_lower(planner_t *p, const logical_t *node, idset_t needed) {
    needed = idset_union(p->c, needed, (idset_t){0});
    switch (node->kind) {
    case LOGICAL_SCAN:
        return lower_scan(p, node);
    case LOGICAL_EXTEND:
        return lower_extend(p, node, needed);
    case LOGICAL_FILTER:
        return lower_filter(p, node, needed);
    case LOGICAL_EXPLODE:
    case LOGICAL_WINDOW:
        return lower_expansion(p, node, needed);
    case LOGICAL_UNION:
        return lower_union(p, node, needed);
    case LOGICAL_JOIN:
        return planner_lower_join(p, node, needed);
    default:
        return planner_lower_keyed(p, node, needed);
    }
}

flow_t planner_narrow(planner_t *p, const logical_t *node, idset_t needed) {
    flow_t flow = planner_lower(p, node, needed);
    flow_settle(p, &flow, idset_common(p->c, node->columns, needed), NULL);
    return flow;
}

int64_t planner_ttl(planner_t *p, const logical_t *node, bool is_bounded, const char *keeps, const char *remedy) {
    p->uses_ttl = true;
    if (!is_bounded && node->is_live && p->keys->ttl == TIME_NEVER && !p->keys->is_batch)
        problems_warning(p->c->problems, p->c->key, node->offset,
                         "%s for ever, so its state has no bound; set `ttl`, or %s", keeps, remedy);
    return p->keys->ttl;
}
