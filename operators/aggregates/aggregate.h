// Aggregate functions, for GROUP BY and OVER.
#pragma once

#include "operators/expr/expr.h"
#include "runtime/pack.h"

// A call that is bound to its argument types. Immutable.
typedef struct aggregate aggregate_t;

typedef struct {
    const char *name;
    const expr_t *const *args; // None for count(*).
    size_t arg_count;
    bool distinct;
    bool ignore_nulls;
} aggregate_syntax_t;

bool aggregate_exists(const char *name);
// NULL with the error for arguments that do not fit.
const aggregate_t *aggregate_bind(arena_t *arena, const aggregate_syntax_t *syntax, expr_error_t *err);
const type_t *aggregate_type(const aggregate_t *self);
// What to evaluate for each row: the arguments, cast as need be and without the constant parameters.
const expr_t *const *aggregate_inputs(const aggregate_t *self, size_t *count_p);

// An aggregate over columns of an operator's input.
typedef struct {
    const aggregate_t *aggregate;
    const int *inputs; // A column for each of aggregate_inputs.
    int filter;        // A BOOLEAN column, or -1.
    const char *text;  // The call as SQL, with its filter: for `explain` and signatures.
} aggregate_call_t;
