// A function's signature, read from the text in its table entry.
#pragma once

#include "operators/expr/function.h"

enum { SIGNATURE_MAX_PARAMETERS = 12 };

typedef struct {
    enum { PARAMETER_ANY, PARAMETER_KIND, PARAMETER_TYPE, PARAMETER_LAMBDA } accepts;
    type_kind_t kind;
    const type_t *type;
    bool is_uncast, is_typed; // See function_t.
} parameter_t;

typedef struct signature {
    parameter_t parameters[SIGNATURE_MAX_PARAMETERS];
    size_t count;
    size_t least, most;   // Of arguments.
    const type_t *result; // NULL if it is left to `bind`.
} signature_t;

// A malformed signature is a bug, and asserts.
signature_t signature_parse(const function_t *function, arena_t *arena);

static inline const parameter_t *signature_parameter(const signature_t *self, size_t position) {
    return &self->parameters[position < self->count ? position : self->count - 1];
}
