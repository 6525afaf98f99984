// Functions that measure, search and order an array.
#include "operators/expr/coerce.h"
#include "operators/expr/groups.h"
#include "operators/expr/items.h"

static value_t apply_array_size(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return value_integer(args[0].size);
}

static value_t apply_map_size(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return value_integer(args[0].size / 2);
}

static value_t apply_position(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)eval;
    for (size_t i = 0; i < args[0].size; i++)
        if (value_compare(call->args[1]->type, args[0].items[i], args[1]) == 0)
            return value_integer((int64_t)i + 1);
    return value_integer(0);
}

static value_t apply_contains(const expr_t *call, const value_t *args, eval_t *eval) {
    if (apply_position(call, args, eval).integer)
        return value_integer(true);
    return items_have_null(args[0]) ? VALUE_NULL : value_integer(false);
}

static bool bind_search(expr_t *call, arena_t *arena, expr_error_t *err) {
    return coerce_member(call, 1, arena, err) && coerce_check_ordered(call, call->args[0]->type, arena, err);
}

static value_t apply_remove(const expr_t *call, const value_t *args, eval_t *eval) {
    value_t *items = items_new(eval, args[0].size);
    if (!items)
        return VALUE_NULL;
    // array_compact has no second argument, and removes the NULLs.
    value_t unwanted = call->arg_count > 1 ? args[1] : VALUE_NULL;
    size_t count = 0;
    for (size_t i = 0; i < args[0].size; i++)
        if (value_compare(call->type->element, args[0].items[i], unwanted) != 0)
            items[count++] = args[0].items[i];
    return value_items(items, count);
}

static bool bind_remove(expr_t *call, arena_t *arena, expr_error_t *err) {
    return bind_search(call, arena, err) && coerce_like_first(call, arena, err);
}

static value_t extreme(const type_t *type, value_t array, int direction) {
    value_t best = VALUE_NULL;
    for (size_t i = 0; i < array.size; i++)
        if (!array.items[i].null && (best.null || value_compare(type, array.items[i], best) * direction > 0))
            best = array.items[i];
    return best;
}

static value_t apply_max(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)eval;
    return extreme(call->type, args[0], 1);
}

static value_t apply_min(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)eval;
    return extreme(call->type, args[0], -1);
}

static bool bind_extreme(expr_t *call, arena_t *arena, expr_error_t *err) {
    call->type = call->args[0]->type->element;
    return coerce_check_ordered(call, call->type, arena, err);
}

static int order_descending(const void *type, value_t left, value_t right) {
    return value_compare(type, right, left);
}

static value_t apply_sort(const expr_t *call, const value_t *args, eval_t *eval) {
    value_t *items = items_copy(args[0], eval);
    if (!items)
        return VALUE_NULL;
    bool ascending = call->arg_count == 1 || args[1].integer;
    items_sort(items, args[0].size, ascending ? items_order_by_type : order_descending, call->type->element,
               &eval->scratch);
    return value_items(items, args[0].size);
}

static bool bind_sort(expr_t *call, arena_t *arena, expr_error_t *err) {
    return coerce_like_first(call, arena, err) && coerce_check_ordered(call, call->type, arena, err);
}

static value_t apply_slice(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    int64_t size = args[0].size;
    int64_t position = args[1].integer;
    int64_t length = args[2].integer;
    if (position == 0)
        return eval_fail(eval, "slice counts from 1, or from -1 at the end, so it cannot start at 0");
    if (length < 0)
        return eval_fail(eval, "slice cannot have a length of %d", (int)length);
    int64_t start = position > 0 ? position - 1 : size + position;
    if (start < 0 || start >= size)
        return value_items(args[0].items, 0);
    return value_items(args[0].items + start, (size_t)(length < size - start ? length : size - start));
}

static value_t apply_join(const expr_t *call, const value_t *args, eval_t *eval) {
    buffer_t *out = eval_buffer(eval);
    bool is_first = true;
    for (size_t i = 0; i < args[0].size && out->size <= EVAL_MAX_RESULT; i++) {
        value_t item = args[0].items[i].null && call->arg_count > 2 ? args[2] : args[0].items[i];
        if (item.null)
            continue;
        if (!is_first)
            buffer_append_text(out, value_as_text(args[1]));
        buffer_append_text(out, value_as_text(item));
        is_first = false;
    }
    return eval_text(eval, buffer_text(out));
}

const function_t array_functions[] = {
    {"size", "cardinality", "(array ARRAY) INT", "The number of elements.", .apply = apply_array_size,
     .never_fails = true},
    {"size", "cardinality", "(map MAP) INT", "The number of entries.", .apply = apply_map_size, .never_fails = true},
    {"array_size", NULL, "(array ARRAY) INT", "The number of elements.", .apply = apply_array_size,
     .never_fails = true},
    {"array_contains", NULL, "(array ARRAY, x ANY) BOOLEAN", "TRUE if an element equals x, else NULL if any is NULL.",
     .apply = apply_contains, .bind = bind_search, .never_fails = true, .typed = PARAMETER(0) | PARAMETER(1)},
    {"array_position", NULL, "(array ARRAY, x ANY) BIGINT", "The position of the first x, from 1, or 0.",
     .apply = apply_position, .bind = bind_search, .never_fails = true, .typed = PARAMETER(0)},
    {"array_max", NULL, "(array ARRAY) ANY", "The largest element that is not NULL.", .apply = apply_max,
     .bind = bind_extreme, .never_fails = true},
    {"array_min", NULL, "(array ARRAY) ANY", "The smallest element that is not NULL.", .apply = apply_min,
     .bind = bind_extreme, .never_fails = true},
    {"array_remove", NULL, "(array ARRAY, x ANY) ANY", "The elements that do not equal x.", .apply = apply_remove,
     .bind = bind_remove, .typed = PARAMETER(0)},
    {"array_compact", NULL, "(array ARRAY) ANY", "The elements that are not NULL.", .apply = apply_remove,
     .bind = coerce_like_first},
    {"sort_array", NULL, "(array ARRAY, ascending BOOLEAN?) ANY", "The elements in order, NULL being the smallest.",
     .apply = apply_sort, .bind = bind_sort},
    {"slice", NULL, "(array ARRAY, start INT, length INT) ANY",
     "Up to `length` elements from a position from 1, or from -1 at the end.", .apply = apply_slice,
     .bind = coerce_like_first},
    {"array_join", NULL, "(array ARRAY<STRING>, separator STRING, for_null STRING?) STRING",
     "The elements with a separator between them. NULLs are left out unless they are replaced.", .apply = apply_join,
     .uncast = PARAMETER(1) | PARAMETER(2)},
    {0},
};
