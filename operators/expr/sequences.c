#include "operators/expr/sequences.h"

#include "operators/expr/coerce.h"
#include "operators/expr/items.h"

value_t array_flatten(value_t arrays, eval_t *eval) {
    size_t count = 0;
    for (size_t i = 0; i < arrays.size; i++) {
        if (arrays.items[i].null)
            return VALUE_NULL;
        count += arrays.items[i].size;
    }
    value_t *items = items_new(eval, count);
    if (!items)
        return VALUE_NULL;
    for (size_t i = 0, at = 0; i < arrays.size; i++)
        for (size_t j = 0; j < arrays.items[i].size; j++)
            items[at++] = arrays.items[i].items[j];
    return value_items(items, count);
}

static value_t run_concat(const expr_t *call, eval_t *eval) {
    value_t *arrays = arena_alloc(&eval->scratch, call->arg_count * sizeof *arrays);
    for (size_t i = 0; i < call->arg_count; i++) {
        arrays[i] = expr_run(call->args[i], eval);
        if (arrays[i].null)
            return VALUE_NULL;
    }
    return array_flatten(value_items(arrays, call->arg_count), eval);
}

bool array_concat_bind(expr_t *call, arena_t *arena, expr_error_t *err) {
    for (size_t i = 0; i < call->arg_count; i++)
        if (call->args[i]->type->kind == TYPE_NULL)
            return expr_refuse(err, (int)i, "concat cannot mix arrays and a bare NULL; cast it");
    call->type = coerce_arguments(call, 0, 1, WIDEN_STRINGS, arena, err);
    call->run = run_concat;
    call->never_fails = false;
    return call->type;
}

static value_t run_reverse(const expr_t *call, eval_t *eval) {
    value_t array = expr_run(call->args[0], eval);
    if (array.null)
        return VALUE_NULL;
    value_t *items = arena_alloc(&eval->scratch, array.size * sizeof *items);
    for (size_t i = 0; i < array.size; i++)
        items[i] = array.items[array.size - 1 - i];
    return value_items(items, array.size);
}

bool array_reverse_bind(expr_t *call, arena_t *arena, expr_error_t *err) {
    call->run = run_reverse;
    return coerce_like_first(call, arena, err);
}
