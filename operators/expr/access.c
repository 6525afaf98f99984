// Making structs, and reading one part of a struct, an array or a map.
#include "operators/expr/coerce.h"
#include "operators/expr/groups.h"
#include "operators/expr/items.h"
#include "runtime/text/suggest.h"

static bool is_name(const expr_t *arg) {
    return arg->kind == EXPR_LITERAL && arg->type->kind == TYPE_STRING && !arg->literal.null;
}

static value_t run_named_struct(const expr_t *call, eval_t *eval) {
    size_t count = call->arg_count / 2;
    value_t *items = arena_alloc(&eval->scratch, count * sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = expr_run(call->args[2 * i + 1], eval);
    return value_items(items, count);
}

static bool bind_named_struct(expr_t *call, arena_t *arena, expr_error_t *err) {
    if (call->arg_count % 2)
        return expr_refuse(err, -1, "named_struct takes names and values in pairs, not %zu arguments", call->arg_count);
    field_t *fields = ARENA_NEW(arena, field_t, call->arg_count / 2);
    for (size_t i = 0; i < call->arg_count; i += 2) {
        if (!is_name(call->args[i]))
            return expr_refuse(err, (int)i, "a field's name must be a STRING literal");
        fields[i / 2].name = arena_string(arena, value_as_text(call->args[i]->literal));
        fields[i / 2].type = call->args[i + 1]->type;
    }
    call->type = type_struct(arena, fields, call->arg_count / 2);
    return true;
}

static value_t run_field(const expr_t *call, eval_t *eval) {
    value_t whole = expr_run(call->args[0], eval);
    return whole.null ? VALUE_NULL : whole.items[call->index];
}

static value_t run_field_of_each(const expr_t *call, eval_t *eval) {
    value_t array = expr_run(call->args[0], eval);
    value_t *items = array.null ? NULL : items_new(eval, array.size);
    if (!items)
        return VALUE_NULL;
    for (size_t i = 0; i < array.size; i++)
        items[i] = array.items[i].null ? VALUE_NULL : array.items[i].items[call->index];
    return value_items(items, array.size);
}

static bool refuse_field(const type_t *type, text_t name, arena_t *arena, expr_error_t *err) {
    suggestion_t suggestion = {.typed = name};
    for (size_t i = 0; i < type->field_count; i++)
        suggestion_offer(&suggestion, type->fields[i].name);
    if (suggestion.nearest)
        return expr_refuse(err, 1, "no field '%.*s'; did you mean '%s'?", TEXT_ARGS(name), suggestion.nearest);
    return expr_refuse(err, 1, "no field '%.*s' in %s", TEXT_ARGS(name), type_name(type, arena));
}

static bool become(expr_t *call, const char *name, arena_t *arena, expr_error_t *err) {
    const expr_t *other = expr_call(arena, name, call->args, call->arg_count, err);
    if (other)
        *call = *other;
    return other;
}

static bool bind_field(expr_t *call, arena_t *arena, expr_error_t *err) {
    const type_t *whole = call->args[0]->type;
    if (whole->kind == TYPE_MAP)
        return become(call, "[]", arena, err);
    if (!is_name(call->args[1]))
        return expr_refuse(err, 1, "a field's name must be a STRING literal");
    const type_t *type = whole->kind == TYPE_ARRAY ? whole->element : whole;
    text_t name = value_as_text(call->args[1]->literal);
    call->index = type_find_field(type, name);
    if (call->index < 0)
        return refuse_field(type->kind == TYPE_STRUCT ? type : whole, name, arena, err);
    for (size_t i = (size_t)call->index + 1; i < type->field_count; i++)
        if (text_is(name, type->fields[i].name))
            return expr_refuse(err, 1, "the field '%.*s' is ambiguous in %s", TEXT_ARGS(name), type_name(type, arena));
    const field_t *field = &type->fields[call->index];
    call->args[1] = expr_literal(arena, &type_string, value_text(text_of(field->name)));
    call->type = whole == type ? field->type : type_array(arena, field->type);
    call->run = whole == type ? run_field : run_field_of_each;
    return true;
}

static value_t apply_key(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)eval;
    const value_t *found = items_look_up(call->args[0]->type, args[0], args[1]);
    return found ? *found : VALUE_NULL;
}

static bool bind_key(expr_t *call, arena_t *arena, expr_error_t *err) {
    call->type = call->args[0]->type->element;
    if (expr_is_call(call, "[]"))
        return coerce_argument(call, 1, call->args[0]->type->key, arena, err);
    return coerce_member(call, 1, arena, err);
}

static bool holds(value_t array, int64_t index) {
    return index >= 0 && index < array.size;
}

static value_t out_of_bounds(const value_t *args, const char *remedy, eval_t *eval) {
    return eval_fail(eval, "index %d is outside an array of %u elements; %s gives NULL instead", (int)args[1].integer,
                     (unsigned)args[0].size, remedy);
}

static value_t apply_get(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return holds(args[0], args[1].integer) ? args[0].items[args[1].integer] : VALUE_NULL;
}

static value_t apply_subscript(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    return holds(args[0], args[1].integer) ? args[0].items[args[1].integer] : out_of_bounds(args, "get", eval);
}

static value_t apply_element_at(const expr_t *call, const value_t *args, eval_t *eval) {
    int64_t position = args[1].integer;
    if (position == 0)
        return eval_fail(eval, "%s counts from 1, or from -1 at the end, so 0 is no index", call->function->name);
    int64_t index = position > 0 ? position - 1 : args[0].size + position;
    if (holds(args[0], index))
        return args[0].items[index];
    return expr_is_call(call, "try_element_at") ? VALUE_NULL : out_of_bounds(args, "try_element_at", eval);
}

static bool bind_element(expr_t *call, arena_t *arena, expr_error_t *err) {
    (void)arena, (void)err;
    call->type = call->args[0]->type->element;
    return true;
}

static bool bind_subscript(expr_t *call, arena_t *arena, expr_error_t *err) {
    if (call->args[0]->type->element->kind == TYPE_STRUCT && is_name(call->args[1]))
        return become(call, ".", arena, err);
    const type_t *index = call->args[1]->type;
    if (coerce_fit(index, &type_bigint) < FIT_WIDENS)
        return expr_refuse(err, 1, "an array's index must be INT or BIGINT, not %s", type_name(index, arena));
    return coerce_argument(call, 1, &type_int, arena, err) && bind_element(call, arena, err);
}

static bool bind_subscript_of_struct(expr_t *call, arena_t *arena, expr_error_t *err) {
    return become(call, ".", arena, err);
}

#define BY_KEY(name)                                                                                                   \
    {name,                                                                                                             \
     NULL,                                                                                                             \
     "(map MAP, key ANY) ANY",                                                                                         \
     "The value under a key, or NULL.",                                                                                \
     .apply = apply_key,                                                                                               \
     .bind = bind_key,                                                                                                 \
     .typed = PARAMETER(0),                                                                                            \
     .never_fails = true}

const function_t access_functions[] = {
    {"named_struct", NULL, "(name_and_value ANY...) ANY", "A struct from names and values in turn.",
     .run = run_named_struct, .bind = bind_named_struct, .never_fails = true},
    {".", NULL, "(x ANY, name STRING) ANY",
     "A struct's field, that field of each struct in an array, or a map's value.", .bind = bind_field,
     .never_fails = true},
    {"[]", NULL, "(array ARRAY, index ANY) ANY", "The element at an index from 0. The row fails if there is none.",
     .apply = apply_subscript, .bind = bind_subscript, .typed = PARAMETER(0)},
    BY_KEY("[]"),
    {"[]", NULL, "(struct STRUCT, name STRING) ANY", "The field of that name.", .bind = bind_subscript_of_struct},
    {"get", NULL, "(array ARRAY, index INT) ANY", "The element at an index from 0, or NULL.", .apply = apply_get,
     .bind = bind_element, .never_fails = true, .typed = PARAMETER(0)},
    {"element_at", NULL, "(array ARRAY, position INT) ANY",
     "The element at a position from 1, or from -1 at the end. The row fails if there is none.",
     .apply = apply_element_at, .bind = bind_element, .uncast = PARAMETER(1), .typed = PARAMETER(0) | PARAMETER(1)},
    BY_KEY("element_at"),
    {"try_element_at", NULL, "(array ARRAY, position INT) ANY", "As element_at, but NULL past either end.",
     .apply = apply_element_at, .bind = bind_element, .uncast = PARAMETER(1), .typed = PARAMETER(0) | PARAMETER(1)},
    BY_KEY("try_element_at"),
    {0},
};
