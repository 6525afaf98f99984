// The function table: one entry gives the analyzer a signature, the evaluator its code and the docs a reference.
#pragma once

#include "operators/expr/expr.h"

enum { FUNCTION_MAX_STRICT_ARGS = 8 };

// A group of functions ends with a zeroed entry. Entries that follow each other with one name are overloads: one
// that fits without a cast is preferred, then one that only widens numbers or dates, then the one with fewest casts,
// and then the first.
struct function {
    const char *name;
    const char *aliases; // Separated by spaces, or NULL.
    // "(str STRING, pos INT, len INT?) STRING". A `?` marks an optional parameter, and `...` one that repeats any
    // number of times. Arguments are coerced to the DDL types. ANY leaves a parameter or the result to `bind`, and
    // a bare ARRAY, MAP or STRUCT checks only the kind. LAMBDA is a lambda.
    const char *signature;
    const char *help;

    // Give one of these, here or from `bind`. `apply` gets the arguments' values, and is not called if one is NULL:
    // the result is then NULL. `run` evaluates its own arguments.
    value_t (*apply)(const expr_t *call, const value_t *args, eval_t *eval);
    value_t (*run)(const expr_t *call, eval_t *eval);
    // Optional, after the signature is met. It may check more, replace `args` with casts, and set `type`, `data` and
    // `run`. It must also accept the arguments that it leaves, since a rewritten tree is bound again.
    bool (*bind)(expr_t *call, arena_t *arena, expr_error_t *err);
    // Of a function that takes a lambda: see expr_lambda_types.
    bool (*lambda_types)(const expr_t *const *earlier, size_t position, const type_t **types, size_t count,
                         expr_error_t *err);

    // Where Spark is stricter than usual. Each is a set of PARAMETER(position).
    unsigned uncast; // These take no other type, but for a narrower number.
    unsigned typed;  // These take no bare NULL.

    bool never_fails;
    bool is_volatile;
    const struct signature *registered; // Only of a program's own: see registered.h.
};

#define PARAMETER(position) (1U << (position))

typedef struct {
    const char *title;
    const function_t *functions;
} function_group_t;

// Ends with a zeroed entry.
extern const function_group_t function_groups[];

// The first overload, or NULL.
const function_t *function_find(const char *name);

// As expr_call, given the first overload.
const expr_t *function_call(arena_t *arena, const function_t *first, const expr_t *const *args, size_t count,
                            expr_error_t *err);

// No function builds a string or an array of more bytes than this: it fails instead.
enum { EVAL_MAX_RESULT = 16 << 20 };
// Nor do all the results for one row come to more than this, as they could in a lambda.
enum { EVAL_MAX_BUILT = 256 << 20 };

// Fails the row, unless it has failed already. Returns NULL.
PRINTF_LIKE(2) value_t eval_fail(eval_t *self, const char *format, ...);
// A zeroed block that this evaluator keeps under `key` from row to row: a regex's match data, say. `release` may be
// NULL.
void *eval_cache(eval_t *self, const void *key, size_t size, void (*release)(void *block));
// An emptied buffer to build a result in. Evaluating anything else may reuse it.
buffer_t *eval_buffer(eval_t *self);
// Scratch memory for a result. NULL, and the row fails, if it is over either limit.
void *eval_reserve(eval_t *self, size_t size);
// A copy of the text in such memory.
value_t eval_text(eval_t *self, text_t text);
// The value as an SQL literal for an error message, shortened if it is long. It lives in scratch memory.
const char *eval_quote(eval_t *self, const type_t *type, value_t value);
// Returns false.
PRINTF_LIKE(3) bool expr_refuse(expr_error_t *err, int argument, const char *format, ...);
