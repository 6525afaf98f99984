// How a value of one type becomes a value of another.
#pragma once

#include "operators/expr/function.h"

typedef struct conversion conversion_t;

struct conversion {
    // `value` is not NULL.
    value_t (*convert)(const conversion_t *self, value_t value, eval_t *eval);
    const type_t *from, *to;
    const conversion_t **items; // Of a nested type, indexed as type_of_item is.
    bool lenient;               // A value that does not convert gives NULL, and the row goes on.
    bool never_fails;
};

// NULL if ANSI mode has no such cast.
const conversion_t *conversion_new(const type_t *from, const type_t *to, bool lenient, arena_t *arena);
