// The stages in order, and the keys of a query that apply to its result.
#include "config/sql/sql.h"

#include "config/sql/analyzer.h"
#include "config/sql/planner.h"
#include "config/sql/timing.h"
#include "runtime/text/suggest.h"

static columns_t find_dedup_columns(compiler_t *c, const schema_t *schema) {
    strings_t names = c->query->dedup;
    int *columns = ARENA_NEW(c->arena, int, names.count);
    bool all_found = true;
    for (size_t i = 0; i < names.count; i++) {
        if ((columns[i] = type_find_field(schema, text_of(names.items[i]))) >= 0)
            continue;
        suggestion_t suggestion = {.typed = text_of(names.items[i])};
        for (size_t j = 0; j < schema->field_count; j++)
            suggestion_offer(&suggestion, schema->fields[j].name);
        all_found = problems_error(c->problems, "dedup", PROBLEM_WHOLE, "the query selects no column named `%s`%s",
                                   names.items[i], compiler_hint(c, suggestion.nearest));
    }
    if (!all_found)
        compiler_abandon(c);
    return (columns_t){columns, names.count};
}

static void plan_dedup(planner_t *p, const logical_t *root, flow_t *flow) {
    const query_t *query = p->keys;
    problems_t *problems = p->c->problems;
    if (!query->dedup.count)
        return;
    if (root->mode == OUTPUT_COMPLETE) {
        problems_error(problems, "dedup", PROBLEM_WHOLE,
                       "`dedup` would leave rows out of every table but the first; set mode = \"update\"");
        compiler_abandon(p->c);
    }
    columns_t columns = find_dedup_columns(p->c, flow->node->schema);
    if (root->is_live && query->dedup_within == TIME_NEVER && query->ttl == TIME_NEVER && !query->has_max_keys)
        problems_warning(problems, "dedup", PROBLEM_WHOLE,
                         "`dedup` keeps every value for ever, so its state has no bound; set `dedup_within` or `ttl`");
    p->uses_ttl = true;
    plan_node_t *dedup = dedup_plan(p->plan, p->owner, flow->node, columns, query->dedup_within, query->ttl);
    *flow = flow_of(p, dedup, flow->layout, 0);
}

static void warn_of_idle_keys(const planner_t *p, const schema_t *schema) {
    problems_t *problems = p->c->problems;
    if (p->keys->ttl != TIME_NEVER && !p->uses_ttl)
        problems_warning(problems, "ttl", PROBLEM_WHOLE, "`ttl` has no effect: this query keeps no keys");
    if (p->keys->resolution && !p->uses_resolution)
        problems_warning(problems, "resolution", PROBLEM_WHOLE,
                         "`resolution` has no effect: this query has no frame of RANGE INTERVAL ... PRECEDING");
    for (size_t i = 0; i < schema->field_count; i++)
        if (type_find_field(schema, text_of(schema->fields[i].name)) != (int)i) {
            problems_warning(problems, p->c->key, strspn(p->keys->sql, " \t\r\n"),
                             "two columns are named `%s`, and a reader may see only one; give one an alias",
                             schema->fields[i].name);
            return;
        }
}

static flow_t plan_result(planner_t *p, const logical_t *root, scope_t outputs) {
    ids_t columns = {0};
    names_t names = {0};
    for (size_t i = 0; i < outputs.count; i++) {
        APPEND(p->c, columns, outputs.items[i].id);
        APPEND(p->c, names, outputs.items[i].name);
    }
    idset_t needed = {0};
    idset_add_all(p->c, &needed, columns);
    flow_t flow = planner_lower(p, root, needed);
    flow_settle(p, &flow, columns, names.items);
    if (root->mode != OUTPUT_COMPLETE)
        flow_order(p, &flow, -1, 0);
    plan_dedup(p, root, &flow);
    if (p->keys->trigger > 0 && !p->uses_trigger && root->mode != OUTPUT_COMPLETE)
        flow = flow_of(p, microbatch_plan(p->plan, p->owner, flow.node, p->keys->trigger), columns, 0);
    flow.own->is_result = true;
    warn_of_idle_keys(p, flow.node->schema);
    return flow;
}

static const relation_t *describe_result(compiler_t *c, named_t result, const plan_node_t *node) {
    const logical_t *root = result.node;
    bool *is_event_time = ARENA_NEW(c->arena, bool, result.scope.count);
    time_role_t *roles = ARENA_NEW(c->arena, time_role_t, result.scope.count);
    for (size_t i = 0; root->mode == OUTPUT_APPEND && i < result.scope.count; i++) {
        time_column_t time;
        if (timing_of(root, column_expr(c, result.scope.items[i].id), &time)) {
            roles[i] = time.as;
            is_event_time[i] = time.as.role == TIME_ROLE_WINDOW || time.as.lag == 0;
        }
    }
    relation_t relation = {.schema = node->schema,
                           .node = node,
                           .mode = root->mode,
                           .is_event_time = is_event_time,
                           .time_is_arrival = root->time_is_arrival,
                           .window_size = root->window_size,
                           .is_live = root->is_live,
                           .replays = root->replays,
                           .is_alerts = root->is_alerts,
                           .time_roles = roles,
                           .view = root->is_static && !c->query->dedup.count ? c->query->sql : NULL};
    return arena_copy(c->arena, &relation, sizeof relation);
}

// Sinks that page rely on an alert's columns, so only a query that keeps them all, as they are, still gives alerts.
static bool keeps_alerts(const compiler_t *c, named_t result) {
    const logical_t *scan = result.node;
    while (scan->inputs.count)
        scan = scan->inputs.items[0];
    const schema_t *schema = scan->relation->schema;
    for (size_t i = 0; i < result.scope.count && i < schema->field_count; i++)
        if (!same_name(result.scope.items[i].name, schema->fields[i].name) ||
            !type_equal(c->attributes.items[result.scope.items[i].id].type, schema->fields[i].type))
            return false;
    return result.node->is_alerts && result.scope.count == schema->field_count;
}

static const void *compile_query(compiler_t *c, const void *argument) {
    names_t watched = {0};
    planner_t p = *(const planner_t *)argument;
    p.watched = &watched;
    p.mirrors = &(mirrors_t){0};
    named_t result = analyze_query(c, syntax_parse_query(c, c->query->sql), NULL);
    modes_assign(c, result.node);
    result.node->is_alerts = keeps_alerts(c, result);
    return describe_result(c, result, plan_result(&p, optimizer_run(c, result.node), result.scope).node);
}

const relation_t *sql_plan_query(plan_t *plan, const char *owner, const query_t *query, catalog_t *catalog,
                                 problems_t *problems) {
    compiler_t c = {.arena = plan->arena,
                    .problems = problems,
                    .key = "sql",
                    .query = query,
                    .catalog = catalog,
                    .extensions = plan->extensions};
    planner_t p = {.c = &c, .plan = plan, .owner = owner, .keys = query};
    return compiler_run(&c, compile_query, &p);
}

typedef struct {
    const char *sql;
    const schema_t *schema;
    const type_t *type;
} expression_t;

static const void *compile_expression(compiler_t *c, const void *argument) {
    const expression_t *given = argument;
    // The first ids are the columns' positions, so the result needs no placing.
    resolver_t r = {.c = c, .clause = c->key ? arena_printf(c->arena, "`%s`", c->key) : "this expression"};
    for (size_t i = 0; i < given->schema->field_count; i++) {
        field_t field = given->schema->fields[i];
        APPEND(c, r.scope,
               (binding_t){.name = field.name, .id = column_new(c, field.name, field.type, 0), .hidden = field.hidden});
    }
    const ast_t *tree = syntax_parse_expression(c, given->sql);
    if (given->type && given->type->kind == TYPE_BOOLEAN)
        return resolve_condition(&r, tree);
    const expr_t *value = resolve_whole(&r, tree);
    if (!given->type)
        return value;
    const expr_t *coerced = expr_coerce(c->arena, value, given->type);
    if (!coerced)
        compiler_fail(c, syntax_start(tree), "%s needs %s, not %s", r.clause, type_name(given->type, c->arena),
                      type_name(value->type, c->arena));
    return coerced;
}

const expr_t *sql_expression(arena_t *arena, const extensions_t *extensions, const char *sql, const schema_t *schema,
                             const type_t *type, problems_t *problems, const char *key) {
    compiler_t c = {.arena = arena, .problems = problems, .key = key, .extensions = extensions};
    return compiler_run(&c, compile_expression, &(expression_t){sql, schema, type});
}

// Programs rely on it, so this list never grows.
bool sql_is_keyword(const char *name) {
    return name_is_among(name,
                         "all and as between by case cast distinct else end exists false from having in interval is "
                         "join like not null on or select then true try_cast union when where");
}

const reference_t *sql_reference(arena_t *arena, const char *name, const relation_t *table) {
    plan_t *plan = plan_new(arena, name);
    reference_t reference = {.name = name, .plan = plan, .result = source_plan(plan, name, table->table)};
    plan_finish(plan);
    if (table->watched_path)
        reference.watched = (strings_t){arena_copy(arena, &table->watched_path, sizeof table->watched_path), 1};
    if (table->mirror)
        reference.mirrors = (mirrors_t){arena_copy(arena, &table->mirror, sizeof(struct mirror *)), 1};
    return arena_copy(arena, &reference, sizeof reference);
}
