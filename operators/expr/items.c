#include "operators/expr/items.h"

enum { LONGEST_INSERTION_SORT = 8 };

value_t *items_new(eval_t *eval, size_t count) {
    const size_t most = EVAL_MAX_RESULT / sizeof(value_t);
    if (count <= most)
        return eval_reserve(eval, count * sizeof(value_t));
    eval_fail(eval, "a result of %zu items is over the limit of %zu", count, most);
    return NULL;
}

value_t *items_copy(value_t nested, eval_t *eval) {
    value_t *items = items_new(eval, nested.size);
    return items && nested.size ? memcpy(items, nested.items, nested.size * sizeof *items) : items;
}

bool items_have_null(value_t array) {
    for (size_t i = 0; i < array.size; i++)
        if (array.items[i].null)
            return true;
    return false;
}

value_t items_of_arguments(const expr_t *call, eval_t *eval) {
    value_t *items = arena_alloc(&eval->scratch, call->arg_count * sizeof *items);
    for (size_t i = 0; i < call->arg_count; i++)
        items[i] = expr_run(call->args[i], eval);
    return value_items(items, call->arg_count);
}

static void insertion_sort(value_t *items, size_t count, items_order_t order, const void *context) {
    for (size_t i = 1; i < count; i++) {
        value_t item = items[i];
        size_t at = i;
        for (; at > 0 && order(context, item, items[at - 1]) < 0; at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

static void merge_sort(value_t *items, size_t count, value_t *spare, items_order_t order, const void *context) {
    if (count <= LONGEST_INSERTION_SORT) {
        insertion_sort(items, count, order, context);
        return;
    }
    size_t half = count / 2;
    merge_sort(items, half, spare, order, context);
    merge_sort(items + half, count - half, spare, order, context);
    memcpy(spare, items, half * sizeof *items);
    for (size_t left = 0, right = half, out = 0; left < half; out++)
        items[out] = right < count && order(context, items[right], spare[left]) < 0 ? items[right++] : spare[left++];
}

void items_sort(value_t *items, size_t count, items_order_t order, const void *context, arena_t *arena) {
    merge_sort(items, count, arena_alloc(arena, count / 2 * sizeof *items), order, context);
}

int items_order_by_type(const void *type, value_t left, value_t right) {
    return value_compare(type, left, right);
}

value_t items_sorted(const type_t *element, value_t array, arena_t *arena) {
    value_t *items = arena_copy(arena, array.items, array.size * sizeof *items);
    items_sort(items, array.size, items_order_by_type, element, arena);
    return value_items(items, array.size);
}

size_t items_find(const type_t *element, value_t sorted, value_t wanted) {
    size_t low = 0;
    for (size_t high = sorted.size; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (value_compare(element, sorted.items[middle], wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < sorted.size && value_compare(element, sorted.items[low], wanted) == 0 ? low : sorted.size;
}

value_t items_as_map(const type_t *type, const value_t *items, size_t count, eval_t *eval) {
    value_t *keys = arena_alloc(&eval->scratch, count / 2 * sizeof *keys);
    for (size_t i = 0; i < count / 2; i++) {
        if (items[2 * i].null)
            return eval_fail(eval, "a map's key cannot be NULL");
        keys[i] = items[2 * i];
    }
    items_sort(keys, count / 2, items_order_by_type, type->key, &eval->scratch);
    for (size_t i = 1; i < count / 2; i++)
        if (value_compare(type->key, keys[i - 1], keys[i]) == 0)
            return eval_fail(eval, "a map cannot have the key %s twice", eval_quote(eval, type->key, keys[i]));
    return value_items(items, count);
}

const value_t *items_look_up(const type_t *type, value_t map, value_t key) {
    if (type_is_text(type->key)) {
        for (size_t i = 0; i < map.size; i += 2)
            if (text_equal(value_as_text(map.items[i]), value_as_text(key)))
                return &map.items[i + 1];
        return NULL;
    }
    for (size_t i = 0; i < map.size; i += 2)
        if (value_compare(type->key, map.items[i], key) == 0)
            return &map.items[i + 1];
    return NULL;
}
