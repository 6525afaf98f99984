// IN. A list of literals is sorted once and then searched by halves.
#include "operators/expr/coerce.h"
#include "operators/expr/groups.h"
#include "operators/expr/items.h"

typedef struct {
    value_t sorted; // Without NULLs.
    value_t miss;   // FALSE, or NULL if the list had one.
} list_t;

static value_t run_in(const expr_t *call, eval_t *eval) {
    value_t wanted = expr_run(call->args[0], eval);
    if (wanted.null)
        return VALUE_NULL;
    value_t miss = value_integer(false);
    for (size_t i = 1; i < call->arg_count; i++) {
        value_t item = expr_run(call->args[i], eval);
        if (item.null)
            miss = VALUE_NULL;
        else if (value_compare(call->args[0]->type, wanted, item) == 0)
            return value_integer(true);
    }
    return miss;
}

static int order_integers(const void *type, value_t left, value_t right) {
    (void)type;
    return (left.integer > right.integer) - (left.integer < right.integer);
}

// By size first, so that most steps of a search read no text.
static int order_texts(const void *type, value_t left, value_t right) {
    (void)type;
    if (left.size != right.size)
        return left.size < right.size ? -1 : 1;
    return left.size ? memcmp(left.text, right.text, left.size) : 0;
}

__attribute__((always_inline)) static inline value_t search(const expr_t *call, eval_t *eval, items_order_t order) {
    const list_t *list = call->data;
    value_t wanted = expr_run(call->args[0], eval);
    if (wanted.null)
        return VALUE_NULL;
    for (size_t low = 0, high = list->sorted.size; low < high;) {
        size_t middle = low + (high - low) / 2;
        int side = order(call->args[0]->type, list->sorted.items[middle], wanted);
        if (side == 0)
            return value_integer(true);
        if (side < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return list->miss;
}

static value_t search_integers(const expr_t *call, eval_t *eval) {
    return search(call, eval, order_integers);
}

static value_t search_texts(const expr_t *call, eval_t *eval) {
    return search(call, eval, order_texts);
}

static value_t search_any(const expr_t *call, eval_t *eval) {
    return search(call, eval, items_order_by_type);
}

static void prepare_search(expr_t *call, const type_t *type, arena_t *arena) {
    list_t *list = ARENA_NEW(arena, list_t, 1);
    value_t *items = ARENA_NEW(arena, value_t, call->arg_count);
    size_t count = 0;
    for (size_t i = 1; i < call->arg_count; i++) {
        if (call->args[i]->literal.null)
            list->miss = VALUE_NULL;
        else
            items[count++] = call->args[i]->literal;
    }
    items_order_t order = type_is_integral(type) ? order_integers
                          : type_is_text(type)   ? order_texts
                                                 : items_order_by_type;
    items_sort(items, count, order, type, arena);
    list->sorted = value_items(items, count);
    call->data = list;
    call->run = type_is_integral(type) ? search_integers : type_is_text(type) ? search_texts : search_any;
}

static bool bind_in(expr_t *call, arena_t *arena, expr_error_t *err) {
    const type_t *type = coerce_arguments(call, 0, 1, WIDEN_TO_COMPARE, arena, err);
    if (!type || !coerce_check_ordered(call, type, arena, err))
        return false;
    for (size_t i = 1; i < call->arg_count; i++)
        if (call->args[i]->kind != EXPR_LITERAL)
            return true;
    prepare_search(call, type, arena);
    return true;
}

const function_t membership_functions[] = {
    {"in", NULL, "(x ANY, item ANY, more ANY...) BOOLEAN",
     "x IN (item, ...): TRUE if an item equals x, else NULL if any is NULL.", .run = run_in, .bind = bind_in,
     .never_fails = true},
    {0},
};
