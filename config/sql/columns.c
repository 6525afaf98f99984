#include "config/sql/columns.h"

bool idset_has(idset_t self, int id) {
    return id >= 0 && (size_t)id / 64 < self.count && self.words[id / 64] >> (id % 64) & 1;
}

static idset_t widened(compiler_t *c, idset_t self, size_t count) {
    idset_t wider = {ARENA_NEW(c->arena, uint64_t, count), count};
    for (size_t i = 0; i < self.count; i++)
        wider.words[i] = self.words[i];
    return wider;
}

void idset_add(compiler_t *c, idset_t *self, int id) {
    if (id < 0)
        return;
    if ((size_t)id / 64 >= self->count)
        *self = widened(c, *self, c->attributes.count / 64 + 1);
    self->words[id / 64] |= UINT64_C(1) << (id % 64);
}

void idset_add_all(compiler_t *c, idset_t *self, ids_t ids) {
    for (size_t i = 0; i < ids.count; i++)
        idset_add(c, self, ids.items[i]);
}

void idset_add_used(compiler_t *c, idset_t *self, const expr_t *value) {
    if (value->kind == EXPR_COLUMN)
        idset_add(c, self, value->index);
    for (size_t i = 0; i < value->arg_count; i++)
        idset_add_used(c, self, value->args[i]);
}

idset_t idset_union(compiler_t *c, idset_t left, idset_t right) {
    idset_t both = widened(c, left, left.count > right.count ? left.count : right.count);
    for (size_t i = 0; i < right.count; i++)
        both.words[i] |= right.words[i];
    return both;
}

ids_t idset_common(compiler_t *c, idset_t left, idset_t right) {
    ids_t ids = {0};
    for (int id = 0; (size_t)id < left.count * 64; id++)
        if (idset_has(left, id) && idset_has(right, id))
            APPEND(c, ids, id);
    return ids;
}

bool idset_covers(idset_t self, const expr_t *value) {
    for (size_t i = 0; i < value->arg_count; i++)
        if (!idset_covers(self, value->args[i]))
            return false;
    return value->kind != EXPR_COLUMN || idset_has(self, value->index);
}

int ids_find(ids_t self, int id) {
    for (size_t i = 0; i < self.count; i++)
        if (self.items[i] == id)
            return (int)i;
    return -1;
}

int column_new(compiler_t *c, const char *name, const type_t *type, size_t offset) {
    if (c->attributes.count == SQL_MAX_COLUMNS)
        compiler_fail(c, offset, "the SQL is too large: written out in full it has more than %d columns",
                      SQL_MAX_COLUMNS);
    APPEND(c, c->attributes, (attribute_t){.name = name, .type = type});
    return (int)c->attributes.count - 1;
}

const expr_t *column_expr(compiler_t *c, int id) {
    return expr_column(c->arena, id, c->attributes.items[id].type, c->attributes.items[id].name);
}

int column_for(compiler_t *c, definitions_t *definitions, const expr_t *value, size_t offset) {
    if (value->kind == EXPR_COLUMN)
        return value->index;
    for (size_t i = 0, count = expr_is_volatile(value) ? 0 : definitions->count; i < count; i++)
        if (expr_equal(definitions->items[i].value, value))
            return definitions->items[i].id;
    int id = column_new(c, term_text(c, value), value->type, offset);
    APPEND(c, *definitions, (definition_t){id, value});
    return id;
}

const expr_t *term_call(compiler_t *c, size_t offset, const char *name, const expr_t *first, const expr_t *second,
                        const expr_t *third) {
    const expr_t *args[] = {first, second, third};
    expr_error_t err = {0};
    const expr_t *call = expr_call(c->arena, name, args, 1 + (second != NULL) + (third != NULL), &err);
    if (!call)
        compiler_fail(c, offset, "%s", err.message);
    return call;
}

const expr_t *term_field(compiler_t *c, size_t offset, const expr_t *value, const char *name) {
    return term_call(c, offset, ".", value, expr_literal(c->arena, &type_string, value_text(text_of(name))), NULL);
}

const expr_t *term_integer(compiler_t *c, const type_t *type, int64_t integer) {
    return expr_literal(c->arena, type, value_integer(integer));
}

const char *term_text(compiler_t *c, const expr_t *value) {
    expr_write(value, &c->scratch);
    return compiler_take_text(c);
}

static const expr_t *find_definition(void *context, const expr_t *node) {
    const definitions_t *definitions = context;
    for (size_t i = 0; node->kind == EXPR_COLUMN && i < definitions->count; i++)
        if (definitions->items[i].id == node->index)
            return definitions->items[i].value;
    return NULL;
}

const expr_t *term_substitute(compiler_t *c, const expr_t *value, definitions_t definitions) {
    return expr_rewrite(c->arena, value, find_definition, &definitions);
}

const expr_t *term_guarded(compiler_t *c, const expr_t *condition, const expr_t *value) {
    return condition && expr_may_fail(value) ? term_call(c, 0, "case", condition, value, NULL) : value;
}

bool term_is_cheap(const expr_t *value) {
    while (expr_is_call(value, ".") && value->args[0]->type->kind == TYPE_STRUCT)
        value = value->args[0];
    return value->kind == EXPR_COLUMN || value->kind == EXPR_LITERAL;
}

bool term_reads_columns(const expr_t *value) {
    return !idset_covers((idset_t){0}, value);
}

size_t term_size(const expr_t *value) {
    size_t size = 1;
    for (size_t i = 0; i < value->arg_count; i++)
        size += term_size(value->args[i]);
    return size;
}

void conjuncts_add(compiler_t *c, exprs_t *conjuncts, const expr_t *condition) {
    if (expr_is_call(condition, "and")) {
        for (size_t i = 0; i < condition->arg_count; i++)
            conjuncts_add(c, conjuncts, condition->args[i]);
    } else if (condition->kind != EXPR_LITERAL || !value_is_true(condition->literal)) {
        APPEND(c, *conjuncts, condition);
    }
}

static const expr_t *balanced(compiler_t *c, const expr_t *const *terms, size_t count, bool guards) {
    if (count <= 1)
        return count ? terms[0] : NULL;
    size_t half = (count + 1) / 2;
    const expr_t *left = balanced(c, terms, half, guards);
    const expr_t *right = balanced(c, terms + half, count - half, guards);
    // NULL AND x must evaluate x, since that may be FALSE.
    if (guards && expr_may_fail(right))
        left = term_call(c, 0, "coalesce", left, term_integer(c, &type_boolean, false), NULL);
    return term_call(c, 0, "and", left, right, NULL);
}

const expr_t *conjuncts_join(compiler_t *c, exprs_t conjuncts) {
    return balanced(c, conjuncts.items, conjuncts.count, false);
}

const expr_t *conjuncts_filter(compiler_t *c, exprs_t conjuncts) {
    return balanced(c, conjuncts.items, conjuncts.count, true);
}
