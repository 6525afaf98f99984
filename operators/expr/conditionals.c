// Only the branch that is taken is evaluated, so another cannot fail the row.
#include "operators/expr/coerce.h"
#include "operators/expr/groups.h"

#include <math.h>

static value_t run_case(const expr_t *call, eval_t *eval) {
    size_t at = 0;
    for (; at + 1 < call->arg_count; at += 2)
        if (value_is_true(expr_run(call->args[at], eval)))
            return expr_run(call->args[at + 1], eval);
    return at < call->arg_count ? expr_run(call->args[at], eval) : VALUE_NULL;
}

static bool bind_case(expr_t *call, arena_t *arena, expr_error_t *err) {
    call->type = &type_null;
    for (size_t i = 0; i < call->arg_count; i++) {
        const type_t *type = call->args[i]->type;
        if (i % 2 == 0 && i + 1 < call->arg_count) {
            if (type->kind != TYPE_BOOLEAN && (type->kind != TYPE_NULL || !expr_is_call(call, "if")))
                return expr_refuse(err, (int)i, "a condition must be BOOLEAN, not %s", type_name(type, arena));
            continue;
        }
        const type_t *wider = expr_common_type(arena, call->type, type);
        if (!wider)
            return expr_refuse(err, (int)i, "the branches cannot mix %s and %s; cast one of them",
                               type_name(call->type, arena), type_name(type, arena));
        call->type = wider;
    }
    for (size_t i = 0; i < call->arg_count; i++)
        if ((i % 2 || i + 1 == call->arg_count) && !coerce_argument(call, i, call->type, arena, err))
            return false;
    return true;
}

static value_t run_coalesce(const expr_t *call, eval_t *eval) {
    for (size_t i = 0; i < call->arg_count; i++) {
        value_t value = expr_run(call->args[i], eval);
        if (!value.null)
            return value;
    }
    return VALUE_NULL;
}

static bool bind_coalesce(expr_t *call, arena_t *arena, expr_error_t *err) {
    call->type = coerce_arguments(call, 0, 1, WIDEN_STRINGS, arena, err);
    return call->type;
}

static value_t run_nvl2(const expr_t *call, eval_t *eval) {
    return expr_run(call->args[expr_run(call->args[0], eval).null ? 2 : 1], eval);
}

static bool bind_nvl2(expr_t *call, arena_t *arena, expr_error_t *err) {
    call->type = coerce_arguments(call, 1, 1, WIDEN_STRINGS, arena, err);
    return call->type;
}

// The result keeps the type of the first argument, so `=` is bound to a row of the two values and makes its own casts.
static value_t run_nullif(const expr_t *call, eval_t *eval) {
    value_t pair[2] = {expr_run(call->args[0], eval)};
    if (pair[0].null)
        return VALUE_NULL;
    pair[1] = call->arg_count > 1 ? expr_run(call->args[1], eval) : value_integer(0);
    const value_t *row = eval->row;
    eval->row = pair;
    bool equal = value_is_true(expr_run(call->data, eval));
    eval->row = row;
    return equal ? VALUE_NULL : pair[0];
}

static bool bind_nullif(expr_t *call, arena_t *arena, expr_error_t *err) {
    call->type = call->args[0]->type;
    const expr_t *pair[] = {expr_column(arena, 0, call->type, NULL),
                            expr_column(arena, 1, call->arg_count > 1 ? call->args[1]->type : &type_int, NULL)};
    const expr_t *test = expr_call(arena, "=", pair, 2, err);
    call->data = test;
    call->never_fails = test && !expr_may_fail(test);
    return test;
}

static bool bind_zeroifnull(expr_t *call, arena_t *arena, expr_error_t *err) {
    const expr_t *args[] = {call->args[0], expr_literal(arena, &type_int, value_integer(0))};
    const expr_t *coalesce = expr_call(arena, "coalesce", args, 2, err);
    if (coalesce)
        *call = *coalesce;
    else
        err->argument = 0;
    return coalesce;
}

static value_t run_nanvl(const expr_t *call, eval_t *eval) {
    value_t value = expr_run(call->args[0], eval);
    return !value.null && isnan(value.real) ? expr_run(call->args[1], eval) : value;
}

const function_t conditional_functions[] = {
    {"case", "when", "(condition ANY, result ANY, more ANY...) ANY",
     "CASE WHEN condition THEN result ... ELSE other END: the result of the first true condition.", .run = run_case,
     .bind = bind_case, .never_fails = true},
    {"if", NULL, "(condition ANY, then ANY, else ANY) ANY",
     "The second argument if the condition is true, else the third.", .run = run_case, .bind = bind_case,
     .never_fails = true},
    {"coalesce", NULL, "(x ANY, more ANY...) ANY", "The first argument that is not NULL.", .run = run_coalesce,
     .bind = bind_coalesce, .never_fails = true},
    {"nvl", "ifnull", "(x ANY, fallback ANY) ANY", "x, or the fallback if x is NULL.", .run = run_coalesce,
     .bind = bind_coalesce, .never_fails = true},
    {"nvl2", NULL, "(x ANY, present ANY, absent ANY) ANY", "The second argument if x is not NULL, else the third.",
     .run = run_nvl2, .bind = bind_nvl2, .never_fails = true},
    {"nullif", NULL, "(x ANY, other ANY) ANY", "NULL if the two are equal, else x.", .run = run_nullif,
     .bind = bind_nullif},
    {"nullifzero", NULL, "(x ANY) ANY", "NULL if x is zero, else x.", .run = run_nullif, .bind = bind_nullif},
    {"zeroifnull", NULL, "(x ANY) ANY", "Zero if x is NULL, else x.", .bind = bind_zeroifnull},
    {"nanvl", NULL, "(x DOUBLE, fallback DOUBLE) DOUBLE", "x, or the fallback if x is NaN.", .run = run_nanvl,
     .never_fails = true},
    {0},
};
