// Typed expressions. Making a node checks its types, inserts Spark's implicit casts and picks code specialised for
// them, so evaluation dispatches on no type. A tree is immutable, and threads share it.
#pragma once

#include "runtime/value.h"

typedef struct expr expr_t;
typedef struct function function_t;

// Lambda parameters in scope at once.
enum { EXPR_MAX_VARIABLES = 16 };

// One thread's means to evaluate. A zeroed one is ready.
typedef struct {
    const value_t *row;
    int64_t now;     // What current_timestamp() gives: the record's arrival.
    arena_t scratch; // Results live here until the next eval_begin.
    size_t built;    // Bytes of results since then.
    bool failed;
    char error[256];
    value_t variables[EXPR_MAX_VARIABLES];
    struct eval_cache *caches;
    buffer_t buffer;
} eval_t;

typedef enum { EXPR_COLUMN, EXPR_LITERAL, EXPR_CALL, EXPR_LAMBDA, EXPR_VARIABLE } expr_kind_t;

struct expr {
    value_t (*run)(const expr_t *self, eval_t *eval);
    expr_kind_t kind;
    const type_t *type;
    int index;        // A column, a variable, or a lambda's first parameter.
    const char *name; // Of a column or a variable, to show.
    value_t literal;
    const function_t *function;
    const expr_t **args; // A call's, or a lambda's body.
    size_t arg_count;
    const void *data; // What the function prepared when it was bound.
    bool never_fails; // Of this call alone. `bind` may set it where that depends on the types.
};

static inline void eval_begin(eval_t *self, const value_t *row, int64_t now) {
    arena_reset(&self->scratch);
    self->row = row;
    self->now = now;
    self->built = 0;
    self->failed = false;
}

// If this sets `eval->failed` the row is a dead letter, and the result is NULL or of no use.
static inline value_t expr_run(const expr_t *self, eval_t *eval) {
    return self->kind == EXPR_COLUMN ? eval->row[self->index] : self->run(self, eval);
}

void eval_free(eval_t *self);

// Why a call could not be made.
typedef struct {
    char message[512];
    int argument; // The one at fault, or -1.
} expr_error_t;

const expr_t *expr_column(arena_t *arena, int index, const type_t *type, const char *name);
// Copies the value.
const expr_t *expr_literal(arena_t *arena, const type_t *type, value_t value);
const expr_t *expr_variable(arena_t *arena, int index, const type_t *type, const char *name);
// Its parameters are the variables from `first_variable` on.
const expr_t *expr_lambda(arena_t *arena, int first_variable, const expr_t *body);

// Calls a function by its name, in any case. A call on literals is folded into one, unless it fails or is volatile.
// NULL with the error for an unknown name (with the nearest), or the wrong number or types of arguments.
//
// SQL's syntax is called by these names:
//   + - * / % div & | ^ ~ negative positive   = <> < <= > >= <=>   and or not   isnull isnotnull
//   in(x, item...)   case(when, then, ... [, else])   like(x, pattern [, escape]), ilike, rlike   concat for ||
//   [](array or map, index)   .(struct, array of structs or map; name literal)   named_struct for struct(...)
//   cast(x, NULL of the type), try_cast   from_json(x, ddl literal)   trim(x [, characters]), ltrim, rtrim
//   date_part(field literal, x) for extract   timestampadd(unit literal, n, ts), timestampdiff(unit literal, a, b)
// BETWEEN, IS TRUE, IS DISTINCT FROM, LIKE ANY and CASE x are written in terms of those.
const expr_t *expr_call(arena_t *arena, const char *name, const expr_t *const *args, size_t count, expr_error_t *err);
// The types of the parameters of a lambda with `count` of them at `position` of a call, given the arguments before
// it. False with the error if no such lambda belongs there.
bool expr_lambda_types(const char *name, const expr_t *const *earlier, size_t position, const type_t **types,
                       size_t count, expr_error_t *err);

// An explicit cast. It gives `value` itself if that has the type.
const expr_t *expr_cast(arena_t *arena, const expr_t *value, const type_t *type, expr_error_t *err);
// A cast that ANSI mode makes without being asked, as for a function's argument. NULL if there is none.
const expr_t *expr_coerce(arena_t *arena, const expr_t *value, const type_t *type);
// The type that both widen to, as in UNION, CASE and a comparison. NULL if there is none.
const type_t *expr_common_type(arena_t *arena, const type_t *left, const type_t *right);

// Rebuilds a tree. `replace` sees each node before its arguments, and returns one of the same type to stand in its
// place, or NULL to go on into it.
const expr_t *expr_rewrite(arena_t *arena, const expr_t *self,
                           const expr_t *(*replace)(void *context, const expr_t *node), void *context);
bool expr_equal(const expr_t *left, const expr_t *right);
// Of the built-in function with that name.
bool expr_is_call(const expr_t *self, const char *name);
// Whether it may give another result for the same row, as rand() and now() do.
bool expr_is_volatile(const expr_t *self);
// Whether some row could make it fail. When in doubt, true.
bool expr_may_fail(const expr_t *self);
// Sets `used[i]` for each column that it reads.
void expr_mark_columns(const expr_t *self, bool *used);
// As SQL, for `explain` and for signatures.
void expr_write(const expr_t *self, buffer_t *out);
