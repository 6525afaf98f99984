#include "operators/expr/coerce.h"
#include "operators/expr/groups.h"
#include "operators/expr/items.h"
#include "operators/expr/sequences.h"

static bool set_map_type(expr_t *call, const type_t *key, const type_t *element, arena_t *arena, expr_error_t *err) {
    call->type = type_map(arena, key, element);
    return coerce_check_ordered(call, key, arena, err);
}

static value_t as_map(const expr_t *call, value_t items, eval_t *eval) {
    return items.null ? VALUE_NULL : items_as_map(call->type, items.items, items.size, eval);
}

static value_t run_map(const expr_t *call, eval_t *eval) {
    return as_map(call, items_of_arguments(call, eval), eval);
}

static bool bind_map(expr_t *call, arena_t *arena, expr_error_t *err) {
    if (call->arg_count % 2)
        return expr_refuse(err, -1, "map takes keys and values in pairs, not %zu arguments", call->arg_count);
    const type_t *key = coerce_arguments(call, 0, 2, WIDEN_STRINGS, arena, err);
    const type_t *element = key ? coerce_arguments(call, 1, 2, WIDEN_STRINGS, arena, err) : NULL;
    return element && set_map_type(call, key, element, arena, err);
}

static value_t apply_from_arrays(const expr_t *call, const value_t *args, eval_t *eval) {
    if (args[0].size != args[1].size)
        return eval_fail(eval, "map_from_arrays got %u keys and %u values", (unsigned)args[0].size,
                         (unsigned)args[1].size);
    size_t count = 2 * (size_t)args[0].size;
    value_t *items = items_new(eval, count);
    if (!items)
        return VALUE_NULL;
    for (size_t i = 0; i < count; i++)
        items[i] = args[i % 2].items[i / 2];
    return items_as_map(call->type, items, count, eval);
}

static bool bind_from_arrays(expr_t *call, arena_t *arena, expr_error_t *err) {
    return set_map_type(call, call->args[0]->type->element, call->args[1]->type->element, arena, err);
}

static value_t apply_from_entries(const expr_t *call, const value_t *args, eval_t *eval) {
    return as_map(call, array_flatten(args[0], eval), eval);
}

static bool bind_from_entries(expr_t *call, arena_t *arena, expr_error_t *err) {
    const type_t *entry = call->args[0]->type->element;
    if (entry->field_count != 2)
        return expr_refuse(err, 0, "map_from_entries takes an array of structs of two fields, not %s",
                           type_name(call->args[0]->type, arena));
    return set_map_type(call, entry->fields[0].type, entry->fields[1].type, arena, err);
}

static value_t apply_concat(const expr_t *call, const value_t *args, eval_t *eval) {
    return as_map(call, array_flatten(value_items(args, call->arg_count), eval), eval);
}

static bool bind_concat(expr_t *call, arena_t *arena, expr_error_t *err) {
    call->type = call->arg_count ? coerce_arguments(call, 0, 1, WIDEN_STRINGS, arena, err)
                                 : type_map(arena, &type_string, &type_string);
    return call->type;
}

// `call->index` is 0 for the keys and 1 for the values.
static value_t apply_half(const expr_t *call, const value_t *args, eval_t *eval) {
    size_t count = args[0].size / 2;
    value_t *items = items_new(eval, count);
    if (!items)
        return VALUE_NULL;
    for (size_t i = 0; i < count; i++)
        items[i] = args[0].items[2 * i + (size_t)call->index];
    return value_items(items, count);
}

static bool bind_half(expr_t *call, arena_t *arena, expr_error_t *err) {
    (void)err;
    call->index = expr_is_call(call, "map_values");
    call->type = type_array(arena, type_of_item(call->args[0]->type, (size_t)call->index));
    return true;
}

static value_t apply_entries(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    size_t count = args[0].size / 2;
    value_t *entries = items_new(eval, count);
    if (!entries)
        return VALUE_NULL;
    for (size_t i = 0; i < count; i++)
        entries[i] = value_items(args[0].items + 2 * i, 2);
    return value_items(entries, count);
}

static bool bind_entries(expr_t *call, arena_t *arena, expr_error_t *err) {
    (void)err;
    const type_t *map = call->args[0]->type;
    const field_t fields[] = {{.name = "key", .type = map->key}, {.name = "value", .type = map->element}};
    call->type = type_array(arena, type_struct(arena, fields, 2));
    return true;
}

static value_t apply_contains_key(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)eval;
    return value_integer(items_look_up(call->args[0]->type, args[0], args[1]) != NULL);
}

static bool bind_contains_key(expr_t *call, arena_t *arena, expr_error_t *err) {
    return coerce_member(call, 1, arena, err);
}

const function_t map_functions[] = {
    {"map", NULL, "(key_and_value ANY...) ANY",
     "A map from keys and values in turn. A NULL or repeated key fails the row.", .run = run_map, .bind = bind_map},
    {"map_from_arrays", NULL, "(keys ARRAY, values ARRAY) ANY", "A map from two arrays of one size.",
     .apply = apply_from_arrays, .bind = bind_from_arrays},
    {"map_from_entries", NULL, "(entries ARRAY) ANY", "A map from structs of a key and a value.",
     .apply = apply_from_entries, .bind = bind_from_entries},
    {"map_concat", NULL, "(map MAP...) ANY", "The entries of all the maps. A repeated key fails the row.",
     .apply = apply_concat, .bind = bind_concat, .typed = PARAMETER(0)},
    {"map_keys", NULL, "(map MAP) ANY", "The keys as an array.", .apply = apply_half, .bind = bind_half},
    {"map_values", NULL, "(map MAP) ANY", "The values as an array.", .apply = apply_half, .bind = bind_half},
    {"map_entries", NULL, "(map MAP) ANY", "An array of structs with `key` and `value`.", .apply = apply_entries,
     .bind = bind_entries},
    {"map_contains_key", NULL, "(map MAP, key ANY) BOOLEAN", "Whether the map has the key.",
     .apply = apply_contains_key, .bind = bind_contains_key, .never_fails = true, .typed = PARAMETER(0)},
    {0},
};
