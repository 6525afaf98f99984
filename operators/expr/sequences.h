// The forms for arrays of functions that also take strings. Each is a `bind` that sets `type` and `run`.
#pragma once

#include "operators/expr/function.h"

// For concat, when some argument is an ARRAY.
bool array_concat_bind(expr_t *call, arena_t *arena, expr_error_t *err);
// For reverse, when its argument is an ARRAY.
bool array_reverse_bind(expr_t *call, arena_t *arena, expr_error_t *err);

// The items of an array of arrays, in turn. NULL if any of them is.
value_t array_flatten(value_t arrays, eval_t *eval);
