// Finds an aggregate by name, and binds a call of it.
#include "operators/aggregates/table.h"

#include "runtime/text/suggest.h"

const aggregate_function_t *const aggregate_tables[] = {
    aggregate_sums,        aggregate_picks,       aggregate_bits,          aggregate_moments,
    aggregate_collections, aggregate_percentiles, aggregate_cardinalities, NULL};

static bool is_called(const aggregate_function_t *function, const char *name) {
    for (const char *alias = function->aliases; alias && *alias;) {
        size_t size = strcspn(alias, " ");
        if (text_is((text_t){alias, size}, name))
            return true;
        alias += size + (alias[size] == ' ');
    }
    return text_is(text_of(function->name), name);
}

static const aggregate_function_t *find(const char *name, suggestion_t *suggestion) {
    for (const aggregate_function_t *const *table = aggregate_tables; *table; table++)
        for (const aggregate_function_t *function = *table; function->name; function++) {
            if (is_called(function, name))
                return function;
            if (suggestion)
                suggestion_offer(suggestion, function->name);
        }
    return NULL;
}

bool aggregate_exists(const char *name) {
    return find(name, NULL) != NULL;
}

static bool check_syntax(const aggregate_function_t *function, const aggregate_syntax_t *syntax, expr_error_t *err) {
    size_t count = syntax->arg_count;
    if (count < function->least || count > function->most)
        return expr_refuse(err, -1, "%s cannot take %zu argument%s: it is %s%s", syntax->name, count,
                           count == 1 ? "" : "s", function->name, function->signature);
    if (syntax->distinct && count == 0)
        return expr_refuse(err, -1, "%s(DISTINCT ...) needs the values to tell apart", syntax->name);
    if (syntax->ignore_nulls && !function->takes_ignore_nulls)
        return expr_refuse(err, -1, "%s does not take IGNORE NULLS", syntax->name);
    for (size_t i = 0; i < count; i++)
        if (syntax->args[i]->kind == EXPR_LAMBDA)
            return expr_refuse(err, (int)i, "%s does not take a lambda", syntax->name);
    return true;
}

const aggregate_t *aggregate_bind(arena_t *arena, const aggregate_syntax_t *syntax, expr_error_t *err) {
    suggestion_t suggestion = {.typed = text_of(syntax->name)};
    const aggregate_function_t *function = find(syntax->name, &suggestion);
    if (!function) {
        const char *hint = suggestion.nearest ? arena_printf(arena, "; did you mean %s?", suggestion.nearest) : "";
        expr_refuse(err, -1, "there is no aggregate called %s%s", syntax->name, hint);
        return NULL;
    }
    if (!check_syntax(function, syntax, err))
        return NULL;
    aggregate_t *self = ARENA_NEW(arena, aggregate_t, 1);
    self->function = function;
    self->variant = function->variant;
    self->ignore_nulls = syntax->ignore_nulls;
    self->inputs = ARENA_NEW(arena, const expr_t *, syntax->arg_count);
    for (; self->input_count < syntax->arg_count; self->input_count++)
        self->inputs[self->input_count] = syntax->args[self->input_count];
    if (!function->bind(self, arena, err))
        return NULL;
    if (!syntax->distinct || function->ignores_duplicates)
        return self;
    for (size_t i = 0; i < self->input_count; i++)
        if (!aggregate_check_ordered(self, i, err))
            return NULL;
    return aggregate_distinct(self, arena);
}

const type_t *aggregate_type(const aggregate_t *self) {
    return self->type;
}

const expr_t *const *aggregate_inputs(const aggregate_t *self, size_t *count_p) {
    *count_p = self->input_count;
    return self->inputs;
}

bool aggregate_cast_input(aggregate_t *self, size_t position, const type_t *type, arena_t *arena, expr_error_t *err) {
    const expr_t *cast = expr_coerce(arena, self->inputs[position], type);
    if (!cast)
        return expr_refuse(err, (int)position, "argument %zu of %s cannot be %s: it is %s%s", position + 1,
                           self->function->name, type_name(aggregate_input_type(self, position), arena),
                           self->function->name, self->function->signature);
    self->inputs[position] = cast;
    return true;
}

static bool holds_map(const type_t *type) {
    for (size_t i = 0; i < type->field_count; i++)
        if (holds_map(type->fields[i].type))
            return true;
    return type->kind == TYPE_MAP || (type->kind == TYPE_ARRAY && holds_map(type->element));
}

bool aggregate_check_ordered(const aggregate_t *self, size_t position, expr_error_t *err) {
    return !holds_map(aggregate_input_type(self, position)) ||
           expr_refuse(err, (int)position, "%s cannot compare values that hold a MAP", self->function->name);
}

bool aggregate_constant(aggregate_t *self, size_t position, const type_t *type, arena_t *arena, value_t *value_p,
                        expr_error_t *err) {
    if (!aggregate_cast_input(self, position, type, arena, err))
        return false;
    const expr_t *parameter = self->inputs[position];
    *value_p = parameter->literal;
    return (parameter->kind == EXPR_LITERAL && !parameter->literal.null) ||
           expr_refuse(err, (int)position, "argument %zu of %s must be a constant, and not NULL", position + 1,
                       self->function->name);
}

void accumulator_save_words(const aggregate_t *aggregate, const void *state, buffer_t *out) {
    for (size_t at = 0; at < aggregate->accumulator.size; at += sizeof(int64_t)) {
        int64_t word = 0;
        memcpy(&word, (const char *)state + at, sizeof word);
        pack_integer(out, word);
    }
}

void accumulator_load_words(const aggregate_t *aggregate, void *state, unpacker_t *in) {
    for (size_t at = 0; at < aggregate->accumulator.size; at += sizeof(int64_t)) {
        int64_t word = unpack_integer(in);
        memcpy((char *)state + at, &word, sizeof word);
    }
}
