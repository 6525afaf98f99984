// Turns a flow's pending work into selects. A computed column is written into the expression that uses it, unless it
// is used more than once: then a select of its own computes it first, after the conditions that do not need it.
#include "config/sql/planner.h"

#include "operators/expr/guards.h"
#include "operators/relational/select.h"

// An expression is not written into another once it is this deep, so that chains of aliases stay shallow.
enum { DEEPEST_INLINED = 64 };

flow_t flow_of(planner_t *p, plan_node_t *node, ids_t layout, size_t offset) {
    if (++p->c->operators > SQL_MAX_OPERATORS)
        compiler_fail(p->c, offset, "the SQL is too large: it needs more than %d operators", SQL_MAX_OPERATORS);
    return (flow_t){.node = node, .own = node, .layout = layout};
}

const schema_t *flow_schema(planner_t *p, ids_t columns, const char *const *names) {
    field_t *fields = ARENA_NEW(p->c->arena, field_t, columns.count);
    compiler_spend(p->c, columns.count, 0);
    for (size_t i = 0; i < columns.count; i++) {
        attribute_t attribute = p->c->attributes.items[columns.items[i]];
        fields[i] = (field_t){.name = names ? names[i] : attribute.name, .type = attribute.type};
    }
    return type_struct(p->c->arena, fields, columns.count);
}

columns_t flow_positions(planner_t *p, ids_t layout, ids_t columns) {
    int *positions = ARENA_NEW(p->c->arena, int, columns.count);
    for (size_t i = 0; i < columns.count; i++)
        positions[i] = ids_find(layout, columns.items[i]);
    return (columns_t){positions, columns.count};
}

// For each id, how to get it from a row of the layout, or NULL.
static const expr_t **locate(planner_t *p, ids_t layout) {
    compiler_spend(p->c, p->c->attributes.count / 16 + layout.count, 0);
    const expr_t **located = ARENA_NEW(p->c->arena, const expr_t *, p->c->attributes.count);
    for (size_t i = 0; i < layout.count; i++) {
        attribute_t attribute = p->c->attributes.items[layout.items[i]];
        located[layout.items[i]] = expr_column(p->c->arena, (int)i, attribute.type, attribute.name);
    }
    return located;
}

static const expr_t *find_located(void *context, const expr_t *node) {
    return node->kind == EXPR_COLUMN ? ((const expr_t **)context)[node->index] : NULL;
}

static bool is_located(const expr_t **located, const expr_t *value) {
    for (size_t i = 0; i < value->arg_count; i++)
        if (!is_located(located, value->args[i]))
            return false;
    return value->kind != EXPR_COLUMN || located[value->index];
}

// NULL if it reads a column that is not located.
static const expr_t *place(planner_t *p, const expr_t **located, const expr_t *value) {
    return is_located(located, value) ? expr_rewrite(p->c->arena, value, find_located, (void *)located) : NULL;
}

const expr_t *flow_place(planner_t *p, ids_t layout, const expr_t *value) {
    return value ? place(p, locate(p, layout), value) : NULL;
}

static size_t depth_of(const expr_t *value) {
    size_t deepest = 0;
    for (size_t i = 0; i < value->arg_count; i++) {
        size_t depth = depth_of(value->args[i]);
        deepest = depth > deepest ? depth : deepest;
    }
    return deepest + 1;
}

// Counts stop at two. A use inside a lambda is one for each element.
static void count_uses(const expr_t *value, uint8_t weight, uint8_t *uses) {
    if (value->kind == EXPR_COLUMN)
        uses[value->index] = uses[value->index] ? 2 : weight;
    for (size_t i = 0; i < value->arg_count; i++)
        count_uses(value->args[i], value->kind == EXPR_LAMBDA ? 2 : weight, uses);
}

// How often each column is used by the conditions and columns, and by the definitions that those need.
static const uint8_t *count_all_uses(planner_t *p, definitions_t definitions, exprs_t conjuncts, ids_t columns) {
    uint8_t *uses = ARENA_NEW(p->c->arena, uint8_t, p->c->attributes.count);
    compiler_spend(p->c, (definitions.count + conjuncts.count) / 4, 0);
    for (size_t i = 0; i < columns.count; i++)
        uses[columns.items[i]] = uses[columns.items[i]] ? 2 : 1;
    for (size_t i = 0; i < conjuncts.count; i++)
        count_uses(conjuncts.items[i], 1, uses);
    for (size_t i = definitions.count; i-- > 0;) {
        definition_t one = definitions.items[i];
        if (uses[one.id])
            count_uses(one.value, term_is_cheap(one.value) ? uses[one.id] : 1, uses);
    }
    return uses;
}

// One select in the making.
typedef struct {
    const expr_t **located;
    definitions_t shared; // Placed. They can be computed now, and must be before they are used.
    exprs_t where;        // Placed.
} stage_t;

// Takes from the flow the conditions that can be tested now.
static stage_t start_stage(planner_t *p, flow_t *flow, ids_t columns) {
    const uint8_t *uses = count_all_uses(p, flow->definitions, flow->conjuncts, columns);
    stage_t stage = {.located = locate(p, flow->layout)};
    for (size_t i = 0; i < flow->definitions.count; i++) {
        definition_t one = flow->definitions.items[i];
        const expr_t *value = uses[one.id] ? place(p, stage.located, one.value) : NULL;
        if (value && (term_is_cheap(value) || (uses[one.id] == 1 && depth_of(value) <= DEEPEST_INLINED)))
            stage.located[one.id] = value;
        else if (value)
            APPEND(p->c, stage.shared, (definition_t){one.id, value});
    }
    for (; flow->conjuncts.count; flow->conjuncts.count--, flow->conjuncts.items++) {
        const expr_t *condition = place(p, stage.located, flow->conjuncts.items[0]);
        if (!condition)
            break;
        conjuncts_add(p->c, &stage.where, condition);
    }
    return stage;
}

static void add_select(planner_t *p, flow_t *flow, const stage_t *stage, ids_t columns, const char *const *names) {
    const expr_t **values = ARENA_NEW(p->c->arena, const expr_t *, columns.count);
    for (size_t i = 0; i < columns.count; i++)
        values[i] = stage->located[columns.items[i]];
    select_spec_t spec = {conjuncts_filter(p->c, stage->where), values, flow_schema(p, columns, names)};
    plan_node_t *select = select_plan(p->plan, p->owner, flow->node, &spec);
    select->inputs->guards = expr_guards(p->plan->arena, spec.where);
    flow->node = flow->own = flow_of(p, select, columns, 0).own;
    flow->layout = columns;
}

// Computes the shared columns that the next condition waits for, or failing one, that the result does.
static void add_shared(planner_t *p, flow_t *flow, stage_t *stage, ids_t columns) {
    bool has_condition = flow->conjuncts.count > 0;
    const uint8_t *awaited = count_all_uses(p, flow->definitions, (exprs_t){flow->conjuncts.items, has_condition},
                                            has_condition ? (ids_t){0} : columns);
    idset_t computed = {0};
    for (size_t i = 0; i < stage->shared.count; i++)
        if (awaited[stage->shared.items[i].id]) {
            idset_add(p->c, &computed, stage->shared.items[i].id);
            stage->located[stage->shared.items[i].id] = stage->shared.items[i].value;
        }
    size_t left = 0;
    for (size_t i = 0; i < flow->definitions.count; i++)
        if (!idset_has(computed, flow->definitions.items[i].id))
            flow->definitions.items[left++] = flow->definitions.items[i];
    flow->definitions.count = left;

    const uint8_t *uses = count_all_uses(p, flow->definitions, flow->conjuncts, columns);
    idset_add_all(p->c, &computed, flow->layout);
    ids_t kept = {0};
    for (int id = 0; (size_t)id < p->c->attributes.count; id++)
        if (uses[id] && idset_has(computed, id))
            APPEND(p->c, kept, id);
    add_select(p, flow, stage, kept, NULL);
}

static bool is_identity(const flow_t *flow, ids_t columns, const char *const *names) {
    if (columns.count != flow->layout.count || (names && !flow->own))
        return false;
    for (size_t i = 0; i < columns.count; i++) {
        field_t field = flow->node->schema->fields[i];
        if (columns.items[i] != flow->layout.items[i] || field.hidden || (names && strcmp(names[i], field.name) != 0))
            return false;
    }
    return true;
}

static bool is_finished(const flow_t *flow, const stage_t *stage, ids_t columns) {
    for (size_t i = 0; i < columns.count; i++)
        if (!stage->located[columns.items[i]])
            return false;
    return !flow->conjuncts.count;
}

void flow_settle(planner_t *p, flow_t *flow, ids_t columns, const char *const *names) {
    stage_t stage = start_stage(p, flow, columns);
    for (; !is_finished(flow, &stage, columns); stage = start_stage(p, flow, columns))
        add_shared(p, flow, &stage, columns);
    if (stage.where.count || !is_identity(flow, columns, names))
        add_select(p, flow, &stage, columns, names);
    flow->definitions = (definitions_t){0};
    flow->conjuncts = (exprs_t){0};
}

void flow_order(planner_t *p, flow_t *flow, int time, size_t offset) {
    if (p->keys->ordered && !flow->is_ordered)
        *flow =
            flow_of(p, reorder_plan(p->plan, p->owner, flow->node, ids_find(flow->layout, time)), flow->layout, offset);
    flow->is_ordered = true;
}
