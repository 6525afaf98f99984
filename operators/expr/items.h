// Building, sorting and searching the items of arrays and maps.
#pragma once

#include "operators/expr/function.h"

// Uninitialised scratch memory. NULL, and the row fails, if it would be over EVAL_MAX_RESULT.
value_t *items_new(eval_t *eval, size_t count);
// Such memory with a copy of the items.
value_t *items_copy(value_t nested, eval_t *eval);
bool items_have_null(value_t array);
// The values of all the call's arguments, NULLs too, in scratch memory.
value_t items_of_arguments(const expr_t *call, eval_t *eval);

typedef int (*items_order_t)(const void *context, value_t left, value_t right);

// value_compare as such an order.
int items_order_by_type(const void *type, value_t left, value_t right);
// Stable, and safe with an order that contradicts itself, as a user's lambda may.
void items_sort(value_t *items, size_t count, items_order_t order, const void *context, arena_t *arena);
// A copy in ascending order, NULLs first.
value_t items_sorted(const type_t *element, value_t array, arena_t *arena);
// The index of the first item of a sorted array that equals `wanted`, or else the array's size.
size_t items_find(const type_t *element, value_t sorted, value_t wanted);

// Keys and values in turn as a MAP of that type. The row fails if a key is NULL or comes twice.
value_t items_as_map(const type_t *type, const value_t *items, size_t count, eval_t *eval);
// The value under a key that is not NULL, or NULL if the map lacks it.
const value_t *items_look_up(const type_t *type, value_t map, value_t key);
