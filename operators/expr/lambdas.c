// Functions that take a lambda.
#include "operators/expr/coerce.h"
#include "operators/expr/groups.h"
#include "operators/expr/items.h"

// A lambda does not say how many parameters it has, so all that it might have are set. What they held is put back,
// since a rewrite can move one lambda into the body of another that numbers its variables alike.
static inline value_t invoke(const expr_t *lambda, const value_t *args, size_t count, eval_t *eval) {
    if (eval->failed)
        return VALUE_NULL;
    value_t *variables = eval->variables + lambda->index;
    size_t room = (size_t)(EXPR_MAX_VARIABLES - lambda->index);
    value_t saved[3];
    count = count < room ? count : room;
    for (size_t i = 0; i < count; i++) {
        saved[i] = variables[i];
        variables[i] = args[i];
    }
    value_t result = expr_run(lambda->args[0], eval);
    for (size_t i = 0; i < count; i++)
        variables[i] = saved[i];
    return result;
}

static value_t invoke_on_two(const expr_t *lambda, value_t first, value_t second, eval_t *eval) {
    return invoke(lambda, (value_t[]){first, second}, 2, eval);
}

static bool give_types(const type_t *const *offered, size_t least, size_t most, size_t position, const type_t **types,
                       size_t count, expr_error_t *err) {
    if (count < least || count > most)
        return least == most ? expr_refuse(err, (int)position, "this lambda must have %zu parameter%s, not %zu", least,
                                           least == 1 ? "" : "s", count)
                             : expr_refuse(err, (int)position, "this lambda must have %zu or %zu parameters, not %zu",
                                           least, most, count);
    for (size_t i = 0; i < count; i++)
        types[i] = offered[i] ? offered[i] : &type_null;
    return true;
}

#define PARAMETERS(name, least, most, ...)                                                                             \
    static bool name(const expr_t *const *earlier, size_t position, const type_t **types, size_t count,                \
                     expr_error_t *err) {                                                                              \
        return give_types((const type_t *[]){__VA_ARGS__}, least, most, position, types, count, err);                  \
    }

static const type_t *wider_key(const expr_t *const *maps) {
    const type_t *left = maps[0]->type->key;
    const type_t *right = maps[1]->type->key;
    if (!left || !right)
        return left ? left : right;
    return coerce_fit(left, right) == FIT_WIDENS ? right : left;
}

PARAMETERS(element_alone, 1, 1, earlier[0]->type->element)
PARAMETERS(element_and_index, 1, 2, earlier[0]->type->element, &type_int)
PARAMETERS(two_elements, 2, 2, earlier[0]->type->element, earlier[0]->type->element)
PARAMETERS(element_of_each, 2, 2, earlier[0]->type->element, earlier[1]->type->element)
PARAMETERS(key_and_value, 2, 2, earlier[0]->type->key, earlier[0]->type->element)
PARAMETERS(key_and_values, 3, 3, wider_key(earlier), earlier[0]->type->element, earlier[1]->type->element)
PARAMETERS(total_and_element, position == 2 ? 2 : 1, position == 2 ? 2 : 1, earlier[1]->type, earlier[0]->type->element)

static bool require_result(expr_t *call, size_t position, const type_t *type, arena_t *arena, expr_error_t *err) {
    const expr_t *lambda = call->args[position];
    if (coerce_fit(lambda->type, type) < FIT_WIDENS)
        return expr_refuse(err, (int)position, "the lambda of %s must give %s, not %s", call->function->name,
                           type_name(type, arena), type_name(lambda->type, arena));
    call->args[position] = expr_lambda(arena, lambda->index, expr_coerce(arena, lambda->args[0], type));
    return true;
}

static value_t run_transform(const expr_t *call, eval_t *eval) {
    value_t array = expr_run(call->args[0], eval);
    value_t *items = array.null ? NULL : items_new(eval, array.size);
    if (!items)
        return VALUE_NULL;
    for (uint32_t i = 0; i < array.size; i++)
        items[i] = invoke_on_two(call->args[1], array.items[i], value_integer(i), eval);
    return value_items(items, array.size);
}

static bool bind_array_of_results(expr_t *call, arena_t *arena, expr_error_t *err) {
    (void)err;
    call->type = type_array(arena, call->args[call->arg_count - 1]->type);
    return true;
}

static value_t run_filter(const expr_t *call, eval_t *eval) {
    value_t array = expr_run(call->args[0], eval);
    value_t *items = array.null ? NULL : items_new(eval, array.size);
    if (!items)
        return VALUE_NULL;
    size_t count = 0;
    for (uint32_t i = 0; i < array.size; i++)
        if (value_is_true(invoke_on_two(call->args[1], array.items[i], value_integer(i), eval)))
            items[count++] = array.items[i];
    return value_items(items, count);
}

static bool bind_test(expr_t *call, arena_t *arena, expr_error_t *err) {
    if (!call->type)
        call->type = call->args[0]->type;
    return require_result(call, 1, &type_boolean, arena, err);
}

static value_t quantify(const expr_t *call, bool decisive, eval_t *eval) {
    value_t array = expr_run(call->args[0], eval);
    if (array.null)
        return VALUE_NULL;
    value_t otherwise = value_integer(!decisive);
    for (size_t i = 0; i < array.size; i++) {
        value_t verdict = invoke(call->args[1], &array.items[i], 1, eval);
        if (verdict.null)
            otherwise = VALUE_NULL;
        else if ((verdict.integer != 0) == decisive)
            return verdict;
    }
    return otherwise;
}

static value_t run_exists(const expr_t *call, eval_t *eval) {
    return quantify(call, true, eval);
}

static value_t run_forall(const expr_t *call, eval_t *eval) {
    return quantify(call, false, eval);
}

static value_t run_aggregate(const expr_t *call, eval_t *eval) {
    value_t array = expr_run(call->args[0], eval);
    if (array.null)
        return VALUE_NULL;
    value_t total = expr_run(call->args[1], eval);
    for (size_t i = 0; i < array.size; i++)
        total = invoke_on_two(call->args[2], total, array.items[i], eval);
    return call->arg_count > 3 ? invoke(call->args[3], &total, 1, eval) : total;
}

static bool bind_aggregate(expr_t *call, arena_t *arena, expr_error_t *err) {
    const type_t *total = call->args[1]->type;
    call->type = call->arg_count > 3 ? call->args[3]->type : total;
    bool may_fit = type_is_nested(total) || type_equal(total, call->args[2]->type);
    return (may_fit && require_result(call, 2, total, arena, err)) ||
           expr_refuse(err, 1, "aggregate starts with %s but its lambda gives %s; cast the start to that",
                       type_name(total, arena), type_name(call->args[2]->type, arena));
}

static value_t item_or_null(value_t array, size_t index) {
    return index < array.size ? array.items[index] : VALUE_NULL;
}

static value_t run_zip_with(const expr_t *call, eval_t *eval) {
    value_t left = expr_run(call->args[0], eval);
    value_t right = left.null ? VALUE_NULL : expr_run(call->args[1], eval);
    size_t count = left.size > right.size ? left.size : right.size;
    value_t *items = right.null ? NULL : items_new(eval, count);
    if (!items)
        return VALUE_NULL;
    for (size_t i = 0; i < count; i++)
        items[i] = invoke_on_two(call->args[2], item_or_null(left, i), item_or_null(right, i), eval);
    return value_items(items, count);
}

typedef struct {
    const expr_t *call;
    eval_t *eval;
} sorting_t;

static int order_by_lambda(const void *context, value_t left, value_t right) {
    const sorting_t *sorting = context;
    value_t order = invoke_on_two(sorting->call->args[1], left, right, sorting->eval);
    if (order.null)
        eval_fail(sorting->eval, "the lambda of array_sort gave NULL; it must give a negative, zero or positive INT");
    return order.null ? 0 : (int)order.integer;
}

static int order_nulls_last(const void *context, value_t left, value_t right) {
    const sorting_t *sorting = context;
    return left.null || right.null ? !right.null - !left.null
                                   : value_compare(sorting->call->type->element, left, right);
}

static value_t run_sort(const expr_t *call, eval_t *eval) {
    value_t array = expr_run(call->args[0], eval);
    value_t *items = array.null ? NULL : items_copy(array, eval);
    if (!items)
        return VALUE_NULL;
    sorting_t sorting = {call, eval};
    items_sort(items, array.size, call->arg_count > 1 ? order_by_lambda : order_nulls_last, &sorting, &eval->scratch);
    return value_items(items, array.size);
}

static bool bind_sort(expr_t *call, arena_t *arena, expr_error_t *err) {
    call->type = call->args[0]->type;
    return call->arg_count > 1 ? require_result(call, 1, &type_int, arena, err)
                               : coerce_check_ordered(call, call->type, arena, err);
}

static value_t run_map_filter(const expr_t *call, eval_t *eval) {
    value_t map = expr_run(call->args[0], eval);
    value_t *items = map.null ? NULL : items_new(eval, map.size);
    if (!items)
        return VALUE_NULL;
    size_t count = 0;
    for (size_t i = 0; i < map.size; i += 2) {
        if (value_is_true(invoke(call->args[1], &map.items[i], 2, eval))) {
            items[count++] = map.items[i];
            items[count++] = map.items[i + 1];
        }
    }
    return value_items(items, count);
}

// `call->index` is 0 to replace the keys and 1 to replace the values.
static value_t run_transform_half(const expr_t *call, eval_t *eval) {
    value_t map = expr_run(call->args[0], eval);
    value_t *items = map.null ? NULL : items_copy(map, eval);
    if (!items)
        return VALUE_NULL;
    for (size_t i = 0; i < map.size; i += 2)
        items[i + (size_t)call->index] = invoke(call->args[1], &map.items[i], 2, eval);
    return call->index ? value_items(items, map.size) : items_as_map(call->type, items, map.size, eval);
}

static bool bind_transform_half(expr_t *call, arena_t *arena, expr_error_t *err) {
    const type_t *map = call->args[0]->type;
    const type_t *result = call->args[1]->type;
    call->index = expr_is_call(call, "transform_values");
    call->type = call->index ? type_map(arena, map->key, result) : type_map(arena, result, map->element);
    return coerce_check_ordered(call, call->type->key, arena, err);
}

static value_t run_map_zip_with(const expr_t *call, eval_t *eval) {
    value_t left = expr_run(call->args[0], eval);
    value_t right = left.null ? VALUE_NULL : expr_run(call->args[1], eval);
    value_t *items = right.null ? NULL : items_new(eval, (size_t)left.size + right.size);
    if (!items)
        return VALUE_NULL;
    size_t count = 0;
    for (size_t i = 0; i < left.size; i += 2) {
        const value_t *match = items_look_up(call->type, right, left.items[i]);
        value_t args[] = {left.items[i], left.items[i + 1], match ? *match : VALUE_NULL};
        items[count++] = args[0];
        items[count++] = invoke(call->args[2], args, 3, eval);
    }
    for (size_t i = 0; i < right.size; i += 2) {
        if (items_look_up(call->type, left, right.items[i]))
            continue;
        value_t args[] = {right.items[i], VALUE_NULL, right.items[i + 1]};
        items[count++] = args[0];
        items[count++] = invoke(call->args[2], args, 3, eval);
    }
    return value_items(items, count);
}

static bool bind_map_zip_with(expr_t *call, arena_t *arena, expr_error_t *err) {
    const type_t *key = wider_key(call->args);
    call->type = type_map(arena, key, call->args[2]->type);
    for (size_t i = 0; i < 2; i++) {
        const type_t *map = call->args[i]->type;
        if (coerce_fit(map->key, key) < FIT_WIDENS)
            return expr_refuse(err, (int)i, "map_zip_with cannot mix keys of %s and %s", type_name(key, arena),
                               type_name(map->key, arena));
        call->args[i] = expr_coerce(arena, call->args[i], type_map(arena, key, map->element));
    }
    return true;
}

const function_t lambda_functions[] = {
    {"transform", NULL, "(array ARRAY, f LAMBDA) ANY",
     "The results of x -> result, or of (x, index) -> result, for each element.", .run = run_transform,
     .bind = bind_array_of_results, .lambda_types = element_and_index, .typed = PARAMETER(0)},
    {"filter", NULL, "(array ARRAY, f LAMBDA) ANY",
     "The elements for which x -> result, or (x, index) -> result, is true.", .run = run_filter, .bind = bind_test,
     .lambda_types = element_and_index, .typed = PARAMETER(0)},
    {"exists", NULL, "(array ARRAY, f LAMBDA) BOOLEAN", "The OR of x -> result over the elements.", .run = run_exists,
     .bind = bind_test, .lambda_types = element_alone, .never_fails = true, .typed = PARAMETER(0)},
    {"forall", NULL, "(array ARRAY, f LAMBDA) BOOLEAN", "The AND of x -> result over the elements.", .run = run_forall,
     .bind = bind_test, .lambda_types = element_alone, .never_fails = true, .typed = PARAMETER(0)},
    {"aggregate", "reduce", "(array ARRAY, start ANY, merge LAMBDA, finish LAMBDA?) ANY",
     "Folds the elements with (total, x) -> result, then applies total -> result.", .run = run_aggregate,
     .bind = bind_aggregate, .lambda_types = total_and_element, .never_fails = true, .typed = PARAMETER(0)},
    {"zip_with", NULL, "(a ARRAY, b ARRAY, f LAMBDA) ANY",
     "The results of (x, y) -> result at each position, the shorter array padded with NULLs.", .run = run_zip_with,
     .bind = bind_array_of_results, .lambda_types = element_of_each, .typed = PARAMETER(0) | PARAMETER(1)},
    {"array_sort", NULL, "(array ARRAY, compare LAMBDA?) ANY",
     "The elements in order with NULLs last, or by the sign of (x, y) -> result.", .run = run_sort, .bind = bind_sort,
     .lambda_types = two_elements, .typed = PARAMETER(0)},
    {"map_filter", NULL, "(map MAP, f LAMBDA) ANY", "The entries for which (key, value) -> result is true.",
     .run = run_map_filter, .bind = bind_test, .lambda_types = key_and_value, .typed = PARAMETER(0)},
    {"transform_keys", NULL, "(map MAP, f LAMBDA) ANY", "The map with keys from (key, value) -> result.",
     .run = run_transform_half, .bind = bind_transform_half, .lambda_types = key_and_value, .typed = PARAMETER(0)},
    {"transform_values", NULL, "(map MAP, f LAMBDA) ANY", "The map with values from (key, value) -> result.",
     .run = run_transform_half, .bind = bind_transform_half, .lambda_types = key_and_value, .typed = PARAMETER(0)},
    {"map_zip_with", NULL, "(a MAP, b MAP, f LAMBDA) ANY",
     "Each key of either map, with the value (key, x, y) -> result.", .run = run_map_zip_with,
     .bind = bind_map_zip_with, .lambda_types = key_and_values, .typed = PARAMETER(0) | PARAMETER(1)},
    {0},
};
