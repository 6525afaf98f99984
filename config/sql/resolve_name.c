// Names and stars.
#include "config/sql/analyzer.h"

#include "runtime/text/suggest.h"

static bool is_visible(binding_t binding, const char *qualifier) {
    return qualifier ? same_name(binding.qualifier, qualifier) : !binding.needs_qualifier;
}

static const char *full_name(compiler_t *c, const char *qualifier, const char *name) {
    return qualifier ? arena_printf(c->arena, "%s.%s", qualifier, name) : name;
}

int scope_find(compiler_t *c, scope_t scope, const char *qualifier, const char *name, size_t offset) {
    const binding_t *found = NULL;
    compiler_spend(c, scope.count / 256, offset);
    for (size_t i = 0; i < scope.count; i++) {
        const binding_t *binding = &scope.items[i];
        if (!is_visible(*binding, qualifier) || !same_name(binding->name, name))
            continue;
        if (found && found->id != binding->id) {
            if (found->qualifier && binding->qualifier && !same_name(found->qualifier, binding->qualifier))
                compiler_fail(c, offset, "`%s` is ambiguous: write `%s.%s` or `%s.%s`", name, found->qualifier,
                              found->name, binding->qualifier, binding->name);
            compiler_fail(c, offset, "`%s` is ambiguous: two columns have that name; give one an alias",
                          full_name(c, qualifier, name));
        }
        found = binding;
    }
    return found ? found->id : -1;
}

static bool has_qualifier(scope_t scope, const char *qualifier) {
    for (size_t i = 0; i < scope.count; i++)
        if (same_name(scope.items[i].qualifier, qualifier))
            return true;
    return false;
}

void scope_fail(compiler_t *c, scope_t scope, scope_t aliases, const char *qualifier, const ast_t *name) {
    enum { MOST_LISTED = 12 };
    suggestion_t suggestion = {.typed = text_of(name->name)};
    size_t listed = 0;
    for (size_t i = 0; i < scope.count; i++) {
        if (!is_visible(scope.items[i], qualifier))
            continue;
        suggestion_offer(&suggestion, scope.items[i].name);
        if (!scope.items[i].hidden && listed++ < MOST_LISTED)
            buffer_printf(&c->scratch, "%s%s", listed > 1 ? ", " : "; the columns are ", scope.items[i].name);
    }
    buffer_append_string(&c->scratch, listed > MOST_LISTED ? ", ..." : "");
    const char *all = compiler_take_text(c);
    for (size_t i = 0; i < aliases.count; i++)
        suggestion_offer(&suggestion, aliases.items[i].name);
    compiler_fail(c, name->offset, "no column named `%s`%s", full_name(c, qualifier, name->name),
                  suggestion.nearest ? compiler_hint(c, suggestion.nearest) : all);
}

const expr_t *resolve_column(resolver_t *r, const ast_t *name, int id) {
    APPEND(r->c, r->names, name);
    APPEND(r->c, r->named, id);
    return column_expr(r->c, id);
}

static const expr_t *find_variable(const resolver_t *r, const char *name) {
    for (size_t i = r->variable_count; i-- > 0;)
        if (same_name(r->variables[i].name, name))
            return expr_variable(r->c->arena, (int)i, r->variables[i].type, r->variables[i].name);
    return NULL;
}

static int find_output(const resolver_t *r, const ast_t *name) {
    if (!r->block || r->aliases == ALIASES_NONE || r->aliases == ALIASES_SPELLED_OUT)
        return -1;
    return scope_find(r->c, r->block->outputs, NULL, name->name, name->offset);
}

static bool keys_read(const resolver_t *r, int id) {
    idset_t read = {0};
    for (size_t i = 0; i < r->block->keys.count; i++)
        if (r->aliases == ALIASES_UNLESS_IN_KEY || r->block->keys.items[i].value->kind == EXPR_COLUMN)
            idset_add_used(r->c, &read, r->block->keys.items[i].value);
    return idset_has(read, id);
}

// Whether the name means an output, whatever the input has.
static bool prefers_output(const resolver_t *r, const ast_t *name) {
    if (r->aliases != ALIASES_UNLESS_IN_KEY && r->aliases != ALIASES_UNLESS_KEY)
        return r->aliases == ALIASES_BEFORE_INPUT;
    for (size_t i = 0; i < r->scope.count; i++)
        if (same_name(r->scope.items[i].name, name->name) && keys_read(r, r->scope.items[i].id))
            return false;
    return true;
}

static int find_column(const resolver_t *r, const ast_t *name) {
    bool is_window = r->block && same_name(r->block->window_name, name->name);
    if (is_window && r->is_grouped)
        return r->block->window_id;
    int id = prefers_output(r, name) ? find_output(r, name) : -1;
    if (id < 0)
        id = scope_find(r->c, r->scope, NULL, name->name, name->offset);
    if (id < 0)
        id = find_output(r, name);
    return id < 0 && is_window && !r->block->groups_by_window ? r->block->window_id : id;
}

static int find_outer(const resolver_t *r, const char *qualifier, const ast_t *name) {
    if (!r->block || !r->block->correlation)
        return -1;
    int id = scope_find(r->c, r->block->correlation->scope, qualifier, name->name, name->offset);
    if (id >= 0 && !r->allows_outer)
        compiler_unsupported(r->c, name->offset, "a column of the outer query anywhere but in the subquery's WHERE",
                             NULL);
    return id;
}

// NULL if the select list has no such alias.
static const expr_t *resolve_alias(resolver_t *r, const ast_t *name) {
    for (size_t i = 0; r->block && i < r->block->items.count; i++) {
        ast_item_t item = r->block->items.items[i];
        if (item.aliases.count != 1 || !same_name(item.aliases.items[0], name->name))
            continue;
        if (r->aliases != ALIASES_SPELLED_OUT || r->variable_count)
            compiler_fail(r->c, name->offset,
                          "no column named `%s`: %s cannot see that alias here; define it in a subquery", name->name,
                          r->clause);
        r->aliases = ALIASES_NONE;
        const expr_t *value = resolve_part(r, item.value);
        r->aliases = ALIASES_SPELLED_OUT;
        return value;
    }
    return NULL;
}

static const expr_t *resolve_simple(resolver_t *r, const ast_t *name) {
    const expr_t *value = find_variable(r, name->name);
    if (value)
        return value;
    int id = find_column(r, name);
    if (id >= 0 || (id = find_outer(r, NULL, name)) >= 0)
        return resolve_column(r, name, id);
    if (name_is_among(name->name, "current_timestamp current_date"))
        return resolve_part(r, &(ast_t){.kind = AST_CALL, .offset = name->offset, .name = name->name});
    if ((value = resolve_alias(r, name)))
        return value;
    scope_fail(r->c, r->scope, r->block && r->aliases ? r->block->outputs : (scope_t){0}, NULL, name);
}

const expr_t *resolve_name(resolver_t *r, const ast_t *name) {
    if (name->kind == AST_NAME)
        return resolve_simple(r, name);
    const ast_t *base = name->args.items[0];
    if (base->kind == AST_NAME && !find_variable(r, base->name)) {
        int id = scope_find(r->c, r->scope, base->name, name->name, base->offset);
        if (id < 0 && find_column(r, base) < 0) {
            id = find_outer(r, base->name, name);
            if (id < 0 && has_qualifier(r->scope, base->name))
                scope_fail(r->c, r->scope, (scope_t){0}, base->name, name);
        }
        if (id >= 0)
            return resolve_column(r, name, id);
    }
    return term_field(r->c, name->offset, resolve_part(r, base), name->name);
}

static const ast_t *keep(compiler_t *c, ast_t value) {
    compiler_spend(c, 1, value.offset);
    return arena_copy(c->arena, &value, sizeof value);
}

static asts_t list_fields(resolver_t *r, const ast_t *star) {
    const type_t *type = resolve_part(r, star->args.items[0])->type;
    if (type->kind != TYPE_STRUCT)
        compiler_fail(r->c, star->offset, "`.*` needs a table or a STRUCT, not %s", type_name(type, r->c->arena));
    asts_t fields = {0};
    for (size_t i = 0; i < type->field_count; i++) {
        ast_t field = {.kind = AST_FIELD, .offset = star->offset, .name = type->fields[i].name, .args = star->args};
        APPEND(r->c, fields, keep(r->c, field));
    }
    return fields;
}

static asts_t list_columns(resolver_t *r, const char *qualifier, size_t offset) {
    asts_t columns = {0};
    for (size_t i = 0; i < r->scope.count; i++) {
        binding_t binding = r->scope.items[i];
        ast_t column = {.kind = AST_COLUMN, .offset = offset, .name = binding.name, .column = binding.id};
        if (!binding.hidden && is_visible(binding, qualifier))
            APPEND(r->c, columns, keep(r->c, column));
    }
    return columns;
}

static void remove_excepted(resolver_t *r, asts_t *all, const ast_t *name) {
    int id = -1;
    if (name->kind == AST_FIELD && name->args.items[0]->kind == AST_NAME)
        id = scope_find(r->c, r->scope, name->args.items[0]->name, name->name, name->offset);
    if (name->kind != AST_NAME && id < 0)
        compiler_unsupported(r->c, syntax_start(name), "anything but a whole column in EXCEPT", NULL);
    scope_t names = {0};
    size_t kept = 0;
    compiler_spend(r->c, all->count / 8, name->offset);
    for (size_t i = 0; i < all->count; i++)
        if (!same_name(all->items[i]->name, name->name) || (id >= 0 && all->items[i]->column != id))
            all->items[kept++] = all->items[i];
    if (kept < all->count) {
        all->count = kept;
        return;
    }
    for (size_t i = 0; i < kept; i++)
        APPEND(r->c, names, (binding_t){.name = all->items[i]->name});
    scope_fail(r->c, names, (scope_t){0}, NULL, name);
}

asts_t resolve_star(resolver_t *r, const ast_t *star) {
    const ast_t *target = star->args.count ? star->args.items[0] : NULL;
    bool is_table = !target || (target->kind == AST_NAME && has_qualifier(r->scope, target->name));
    asts_t all = is_table ? list_columns(r, target ? target->name : NULL, star->offset) : list_fields(r, star);
    for (size_t i = 0; i < star->except.count; i++)
        remove_excepted(r, &all, star->except.items[i]);
    return all;
}
