// An argument that is compiled before use, such as a pattern or a time zone: once when the call is bound if it is a
// literal, and otherwise once for each distinct text that an evaluator meets.
#pragma once

#include "operators/expr/function.h"

// NULL with the reason if the source is bad. The result lives in the arena and may borrow from `source`. `option` is
// the call's `index`.
typedef const void *prepare_t(text_t source, int option, arena_t *arena, tocsin_error_t *err);

// Sets `call->data` if the argument is there and is a literal, or refuses it if it is a bad one.
bool prepared_bind(expr_t *call, size_t position, prepare_t *prepare, arena_t *arena, expr_error_t *err);
// NULL, and the row fails, if the source is bad. The result lasts only until the next look-up.
const void *prepared_look_up(const expr_t *call, text_t source, prepare_t *prepare, eval_t *eval);

static inline const void *prepared_get(const expr_t *call, value_t source, prepare_t *prepare, eval_t *eval) {
    return call->data ? call->data : prepared_look_up(call, value_as_text(source), prepare, eval);
}

// Fills the error of a `prepare_t`, and returns NULL.
PRINTF_LIKE(2) const void *prepared_refuse(tocsin_error_t *err, const char *format, ...);
