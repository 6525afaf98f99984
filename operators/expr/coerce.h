// The casts that ANSI mode makes without being asked, and what `bind` functions share.
#pragma once

#include "operators/expr/function.h"

typedef enum { FIT_NONE, FIT_CASTS, FIT_WIDENS, FIT_EXACT } fit_t;

// How many types a nested one is made of: see type_of_item.
size_t coerce_child_count(const type_t *type);
// How a value of one type serves as an argument of another.
fit_t coerce_fit(const type_t *from, const type_t *to);

typedef enum {
    WIDEN_STRICT,     // Numbers widen, and a DATE becomes a TIMESTAMP.
    WIDEN_STRINGS,    // A STRING is also read as the other type.
    WIDEN_TO_COMPARE, // Structs also match by position, whatever their fields are called.
    WIDEN_BY_PLACE,   // As WIDEN_STRICT, but structs match by position.
} widening_t;

// NULL if there is no such type.
const type_t *coerce_widen(arena_t *arena, const type_t *left, const type_t *right, widening_t widening);
// Casts every `step`th argument from `first` on to the type that they all widen to, and returns it, or NULL with the
// error. With none, it is the type of NULL.
const type_t *coerce_arguments(expr_t *call, size_t first, size_t step, widening_t widening, arena_t *arena,
                               expr_error_t *err);
// Casts one argument implicitly, or refuses it.
bool coerce_argument(expr_t *call, size_t position, const type_t *type, arena_t *arena, expr_error_t *err);
// Casts the first argument, an ARRAY or a MAP, and the one at `position` so that this is of the type of its elements or
// keys.
bool coerce_member(expr_t *call, size_t position, arena_t *arena, expr_error_t *err);
// A `bind` for a function whose result has the type of its first argument.
bool coerce_like_first(expr_t *call, arena_t *arena, expr_error_t *err);
// Refuses a type that holds a MAP, which has neither order nor equality.
bool coerce_check_ordered(const expr_t *call, const type_t *type, arena_t *arena, expr_error_t *err);
