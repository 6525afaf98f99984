// The FROM clause.
#include "config/sql/analyzer.h"

static time_role_t role_of(const relation_t *relation, size_t column) {
    const field_t *field = &relation->schema->fields[column];
    if (relation->time_roles)
        return relation->time_roles[column];
    bool is_arrival = relation->time_is_arrival && field->hidden && same_name(field->name, "_arrival");
    if (relation->table || !(is_arrival || (relation->is_event_time && relation->is_event_time[column])))
        return (time_role_t){TIME_ROLE_NONE, 0};
    return field->type->kind == TYPE_STRUCT ? (time_role_t){TIME_ROLE_WINDOW, -1} : (time_role_t){TIME_ROLE_INSTANT, 0};
}

// Another query's SQL, read in place. Its faults would be at offsets that mean nothing in this one.
typedef struct {
    problems_t base;
    problems_t *outer;
    size_t offset;
} relocation_t;

static void relocate(problems_t *self, bool is_error, const char *key, size_t offset, const char *message) {
    const relocation_t *relocation = (const relocation_t *)self;
    (void)offset;
    relocation->outer->report(relocation->outer, is_error, key, relocation->offset, message);
}

static named_t analyze_view(compiler_t *c, const char *sql, size_t offset) {
    relocation_t relocation = {{relocate}, c->problems, offset};
    c->problems = &relocation.base;
    named_t view = analyze_query(c, syntax_parse_query(c, sql), NULL);
    c->problems = relocation.outer;
    return view;
}

static named_t analyze_name(compiler_t *c, const ast_from_t *from) {
    const relation_t *relation =
        c->catalog->find(c->catalog, from->name, from->kind == FROM_PATH, c->problems, c->key, from->offset);
    if (!relation)
        compiler_abandon(c);
    if (relation->view)
        return analyze_view(c, relation->view, from->offset);
    logical_t *scan = logical_new(c, LOGICAL_SCAN, NULL, from->offset);
    scan->name = from->name;
    scan->relation = relation;
    scan->is_static = scan->is_shuffled = relation->table != NULL;
    scan->time_is_arrival = relation->time_is_arrival || scan->is_static;
    scan->is_live = relation->is_live;
    scan->replays = relation->replays || scan->is_static;
    scan->is_alerts = relation->is_alerts;
    scan->window_size = relation->window_size;
    named_t named = {.node = scan};
    for (size_t i = 0; i < relation->schema->field_count; i++) {
        field_t field = relation->schema->fields[i];
        int id = logical_make(c, scan, field.name, field.type);
        APPEND(c, named.scope, (binding_t){.name = field.name, .id = id, .hidden = field.hidden});
        if (role_of(relation, i).role != TIME_ROLE_NONE)
            APPEND(c, scan->times, (time_column_t){id, id, role_of(relation, i)});
    }
    return named;
}

static void apply_alias(compiler_t *c, const ast_from_t *from, scope_t scope) {
    size_t shown = 0;
    for (size_t i = 0; i < scope.count; i++) {
        binding_t *binding = &scope.items[i];
        if (binding->needs_qualifier) {
            binding->qualifier = from->alias ? NULL : binding->qualifier;
            continue;
        }
        binding->qualifier = from->alias ? from->alias : binding->qualifier;
        if (!binding->hidden && shown++ < from->columns.count)
            binding->name = from->columns.items[shown - 1];
    }
    if (from->columns.count && from->columns.count != shown)
        compiler_fail(c, from->offset, "this has %zu columns, but is given %zu names", shown, from->columns.count);
}

static void add_bindings(compiler_t *c, scope_t *scope, scope_t more, size_t offset) {
    compiler_spend(c, more.count / 4, offset);
    for (size_t i = 0; i < more.count; i++)
        APPEND(c, *scope, more.items[i]);
}

static named_t analyze_lateral(compiler_t *c, const ast_from_t *from) {
    named_t named = analyze_from(c, from->left);
    resolver_t r = {.c = c, .scope = named.scope, .clause = "LATERAL VIEW"};
    scope_t made = {0};
    definitions_t fields = {0};
    generator_t generator = generator_analyze(&r, from->generator, from->columns, &made, &fields);
    generator.outer |= from->outer;
    named.node = logical_extend(c, generator_assemble(c, named.node, &generator), fields);
    for (size_t i = 0; i < made.count; i++)
        made.items[i].qualifier = from->alias;
    add_bindings(c, &named.scope, made, from->offset);
    r = (resolver_t){.c = c, .scope = named.scope, .clause = "ON"};
    exprs_t conjuncts = {0};
    if (from->on)
        conjuncts_add(c, &conjuncts, resolve_condition(&r, from->on));
    named.node = logical_filter(c, named.node, conjuncts);
    return named;
}

static asts_t shared_names(compiler_t *c, scope_t left, scope_t right, size_t offset) {
    asts_t names = {0};
    for (size_t i = 0; i < left.count; i++) {
        ast_t name = {.kind = AST_NAME, .offset = offset, .name = left.items[i].name};
        if (!left.items[i].hidden && !left.items[i].needs_qualifier &&
            scope_find(c, right, NULL, name.name, offset) >= 0)
            APPEND(c, names, arena_copy(c->arena, &name, sizeof name));
    }
    return names;
}

// From now on, that side's column is reached only through its table's name.
static binding_t take_shared(compiler_t *c, scope_t scope, const ast_t *name) {
    if (scope_find(c, scope, NULL, name->name, name->offset) < 0)
        scope_fail(c, scope, (scope_t){0}, NULL, name);
    binding_t taken = {0};
    for (size_t i = 0; i < scope.count; i++)
        if (!scope.items[i].needs_qualifier && same_name(scope.items[i].name, name->name)) {
            taken = (binding_t){.name = scope.items[i].name, .id = scope.items[i].id};
            scope.items[i].needs_qualifier = true;
        }
    return taken;
}

static named_t analyze_join(compiler_t *c, const ast_from_t *from) {
    named_t left = analyze_from(c, from->left);
    named_t right = analyze_from(c, from->right);
    asts_t using = from->natural ? shared_names(c, left.scope, right.scope, from->offset) : from->using;
    named_t joined = {0};
    exprs_t conjuncts = {0};
    definitions_t merged = {0};
    for (size_t i = 0; i < using.count; i++) {
        size_t offset = using.items[i]->offset;
        binding_t shared = take_shared(c, left.scope, using.items[i]);
        const expr_t *one = column_expr(c, shared.id);
        const expr_t *other = column_expr(c, take_shared(c, right.scope, using.items[i]).id);
        APPEND(c, conjuncts, term_call(c, offset, "=", one, other, NULL));
        if (from->join == JOIN_FULL)
            shared.id = column_for(c, &merged, term_call(c, offset, "coalesce", one, other, NULL), offset);
        else if (from->join == JOIN_RIGHT)
            shared.id = other->index;
        APPEND(c, joined.scope, shared);
    }
    add_bindings(c, &joined.scope, left.scope, from->offset);
    size_t left_count = joined.scope.count;
    add_bindings(c, &joined.scope, right.scope, from->offset);
    resolver_t r = {.c = c, .scope = joined.scope, .clause = "ON"};
    if (from->on)
        conjuncts_add(c, &conjuncts, resolve_condition(&r, from->on));
    if (from->join == JOIN_SEMI || from->join == JOIN_ANTI)
        joined.scope.count = left_count;
    joined.node =
        logical_extend(c, logical_join(c, from->join, left.node, right.node, conjuncts, from->offset), merged);
    return joined;
}

named_t analyze_from(compiler_t *c, const ast_from_t *from) {
    compiler_descend(c, from->offset);
    named_t named = from->kind == FROM_LATERAL ? analyze_lateral(c, from)
                    : from->kind == FROM_JOIN  ? analyze_join(c, from)
                    : from->kind == FROM_QUERY ? analyze_query(c, from->query, NULL)
                                               : analyze_name(c, from);
    if (from->kind != FROM_LATERAL)
        apply_alias(c, from, named.scope);
    compiler_ascend(c);
    return named;
}
