// CAST, TRY_CAST, and the functions that are named after a type.
#include "operators/expr/conversion.h"
#include "operators/expr/groups.h"

static value_t run_cast(const expr_t *call, eval_t *eval) {
    const conversion_t *conversion = call->data;
    value_t value = expr_run(call->args[0], eval);
    return value.null ? VALUE_NULL : conversion->convert(conversion, value, eval);
}

static value_t run_integer_to_real(const expr_t *call, eval_t *eval) {
    value_t value = expr_run(call->args[0], eval);
    return value.null ? VALUE_NULL : value_real((double)value.integer);
}

static bool bind_cast(expr_t *call, arena_t *arena, expr_error_t *err) {
    const type_t *from = call->args[0]->type;
    const type_t *to = call->args[1]->type;
    if (!type_is_nested(to) && type_equal(from, to)) {
        *call = *call->args[0];
        return true;
    }
    const conversion_t *conversion = conversion_new(from, to, expr_is_call(call, "try_cast"), arena);
    if (!conversion)
        return expr_refuse(err, 0, "cannot cast %s to %s", type_name(from, arena), type_name(to, arena));
    call->type = to;
    call->data = conversion;
    call->never_fails = conversion->never_fails;
    call->run = type_is_numeric(from) && to->kind == TYPE_DOUBLE ? run_integer_to_real : run_cast;
    return true;
}

const expr_t *expr_cast(arena_t *arena, const expr_t *value, const type_t *type, expr_error_t *err) {
    if (type_equal(value->type, type))
        return value;
    const expr_t *args[] = {value, expr_literal(arena, type, VALUE_NULL)};
    return expr_call(arena, "cast", args, 2, err);
}

static bool bind_named(expr_t *call, arena_t *arena, expr_error_t *err) {
    const expr_t *cast = expr_cast(arena, call->args[0], call->type, err);
    if (cast)
        *call = *cast;
    return cast;
}

const function_t cast_functions[] = {
    {"cast", NULL, "(x ANY, type ANY) ANY", "CAST(x AS type) or x::type. The row fails if x does not convert.",
     .bind = bind_cast},
    {"try_cast", NULL, "(x ANY, type ANY) ANY", "TRY_CAST(x AS type): NULL if x does not convert.", .bind = bind_cast},
    {"boolean", NULL, "(x ANY) BOOLEAN", "Casts to BOOLEAN.", .bind = bind_named},
    {"int", "smallint tinyint", "(x ANY) INT", "Casts to INT.", .bind = bind_named},
    {"bigint", NULL, "(x ANY) BIGINT", "Casts to BIGINT.", .bind = bind_named},
    {"double", "float", "(x ANY) DOUBLE", "Casts to DOUBLE.", .bind = bind_named},
    {"string", NULL, "(x ANY) STRING", "Casts to STRING.", .bind = bind_named},
    {"binary", NULL, "(x ANY) BINARY", "Casts to BINARY.", .bind = bind_named},
    {"timestamp", NULL, "(x ANY) TIMESTAMP", "Casts to TIMESTAMP.", .bind = bind_named},
    {"date", NULL, "(x ANY) DATE", "Casts to DATE.", .bind = bind_named},
    {0},
};
