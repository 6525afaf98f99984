// Three-valued logic. The right operand is evaluated only if the left does not decide, so it can be a guard.
#include "operators/expr/groups.h"

static inline value_t decide(const expr_t *call, eval_t *eval, bool decisive) {
    value_t left = expr_run(call->args[0], eval);
    if (!left.null && (left.integer != 0) == decisive)
        return left;
    value_t right = expr_run(call->args[1], eval);
    return left.null && (right.integer != 0) != decisive ? VALUE_NULL : right;
}

static value_t run_and(const expr_t *call, eval_t *eval) {
    return decide(call, eval, false);
}

static value_t run_or(const expr_t *call, eval_t *eval) {
    return decide(call, eval, true);
}

static value_t run_not(const expr_t *call, eval_t *eval) {
    value_t value = expr_run(call->args[0], eval);
    return value.null ? VALUE_NULL : value_integer(!value.integer);
}

static value_t run_isnull(const expr_t *call, eval_t *eval) {
    return value_integer(expr_run(call->args[0], eval).null != 0);
}

static value_t run_isnotnull(const expr_t *call, eval_t *eval) {
    return value_integer(!expr_run(call->args[0], eval).null);
}

const function_t logic_functions[] = {
    {"and", NULL, "(a BOOLEAN, b BOOLEAN) BOOLEAN", "FALSE if either is FALSE, else NULL if either is NULL.",
     .run = run_and, .never_fails = true},
    {"or", NULL, "(a BOOLEAN, b BOOLEAN) BOOLEAN", "TRUE if either is TRUE, else NULL if either is NULL.",
     .run = run_or, .never_fails = true},
    {"not", "!", "(a BOOLEAN) BOOLEAN", "The opposite; NULL stays NULL.", .run = run_not, .never_fails = true},
    {"isnull", NULL, "(x ANY) BOOLEAN", "x IS NULL.", .run = run_isnull, .never_fails = true},
    {"isnotnull", NULL, "(x ANY) BOOLEAN", "x IS NOT NULL.", .run = run_isnotnull, .never_fails = true},
    {0},
};
