// Arrays as sets. Results keep the order of first appearance, and sorted copies keep the cost at n log n.
#include "operators/expr/coerce.h"
#include "operators/expr/groups.h"
#include "operators/expr/items.h"
#include "operators/expr/sequences.h"

// The distinct elements of `array` that are in `other`, or those that are not.
static value_t select_distinct(const type_t *element, value_t array, value_t other, bool in_other, eval_t *eval) {
    value_t *items = array.null ? NULL : items_new(eval, array.size);
    if (!items)
        return VALUE_NULL;
    value_t sorted = items_sorted(element, array, &eval->scratch);
    other = items_sorted(element, other, &eval->scratch);
    bool *seen = ARENA_NEW(&eval->scratch, bool, array.size);
    size_t count = 0;
    for (size_t i = 0; i < array.size; i++) {
        size_t rank = items_find(element, sorted, array.items[i]);
        if (!seen[rank] && (items_find(element, other, array.items[i]) < other.size) == in_other)
            items[count++] = array.items[i];
        seen[rank] = true;
    }
    return value_items(items, count);
}

static value_t apply_union(const expr_t *call, const value_t *args, eval_t *eval) {
    value_t all = call->arg_count == 1 ? args[0] : array_flatten(value_items(args, call->arg_count), eval);
    return select_distinct(call->type->element, all, value_items(NULL, 0), false, eval);
}

static value_t apply_intersect(const expr_t *call, const value_t *args, eval_t *eval) {
    return select_distinct(call->type->element, args[0], args[1], true, eval);
}

static value_t apply_except(const expr_t *call, const value_t *args, eval_t *eval) {
    return select_distinct(call->type->element, args[0], args[1], false, eval);
}

static value_t apply_overlap(const expr_t *call, const value_t *args, eval_t *eval) {
    if (!args[0].size || !args[1].size)
        return value_integer(false);
    const type_t *element = call->args[0]->type->element;
    value_t sorted = items_sorted(element, args[1], &eval->scratch);
    for (size_t i = 0; i < args[0].size; i++)
        if (!args[0].items[i].null && items_find(element, sorted, args[0].items[i]) < sorted.size)
            return value_integer(true);
    return items_have_null(args[0]) || items_have_null(args[1]) ? VALUE_NULL : value_integer(false);
}

static bool bind_sets(expr_t *call, arena_t *arena, expr_error_t *err) {
    const type_t *type = coerce_arguments(call, 0, 1, WIDEN_STRICT, arena, err);
    if (!call->type)
        call->type = type;
    return type && coerce_check_ordered(call, type, arena, err);
}

const function_t array_set_functions[] = {
    {"array_distinct", NULL, "(array ARRAY) ANY", "Each element once.", .apply = apply_union, .bind = bind_sets},
    {"array_union", NULL, "(a ARRAY, b ARRAY) ANY", "Each element of either, once.", .apply = apply_union,
     .bind = bind_sets, .typed = PARAMETER(0) | PARAMETER(1)},
    {"array_intersect", NULL, "(a ARRAY, b ARRAY) ANY", "Each element of both, once.", .apply = apply_intersect,
     .bind = bind_sets, .typed = PARAMETER(0) | PARAMETER(1)},
    {"array_except", NULL, "(a ARRAY, b ARRAY) ANY", "Each element of a that b lacks, once.", .apply = apply_except,
     .bind = bind_sets, .typed = PARAMETER(0) | PARAMETER(1)},
    {"arrays_overlap", NULL, "(a ARRAY, b ARRAY) BOOLEAN",
     "TRUE if they share an element, else NULL if neither is empty and one holds a NULL.", .apply = apply_overlap,
     .bind = bind_sets, .never_fails = true, .typed = PARAMETER(0) | PARAMETER(1)},
    {0},
};
