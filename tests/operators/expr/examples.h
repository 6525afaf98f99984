// Expressions in a notation that needs no SQL parser: every call is `name(argument, ...)`, operators too.
//
//   1  1L  1.5  'text'  true  null    values, which are tried as literals and as columns
//   #1  #'name'                       always a literal
//   $1                                always a column
//   [INT]                             a NULL of a type, as `cast` takes
//   {xy body}                         a lambda with the parameters x and y
#pragma once

#include "operators/expr/expr.h"

typedef struct {
    const char *expression;
    // "TYPE value", or "fails: " or "refused: " and a part of the message.
    const char *outcome;
} example_t;

// The list ends with a zeroed entry. Checks each with its values as literals, as columns, with the first alone as a
// column, and rewritten from columns to literals.
void examples_check(const example_t *examples);
// NULL with the error if it is refused. Columns are named c0, c1 and so on.
const expr_t *example_read(const char *text, arena_t *arena, expr_error_t *err);
