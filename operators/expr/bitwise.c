// An INT is held with its sign extended, so only shifts need to know the width.
#include "operators/expr/coerce.h"
#include "operators/expr/groups.h"

#define BITS(name, result)                                                                                             \
    static value_t name(const expr_t *call, const value_t *args, eval_t *eval) {                                       \
        (void)call, (void)eval;                                                                                        \
        return value_integer(result);                                                                                  \
    }

BITS(apply_and, (args[0].integer) & (args[1].integer))
BITS(apply_or, args[0].integer | args[1].integer)
BITS(apply_xor, args[0].integer ^ args[1].integer)
BITS(apply_not, ~args[0].integer)
BITS(left_narrow, (int32_t)((uint32_t)args[0].integer << (args[1].integer & 31)))
BITS(left_wide, (int64_t)((uint64_t)args[0].integer << (args[1].integer & 63)))
BITS(right_narrow, args[0].integer >> (args[1].integer & 31))
BITS(right_wide, args[0].integer >> (args[1].integer & 63))
BITS(unsigned_narrow, (int32_t)((uint32_t)args[0].integer >> (args[1].integer & 31)))
BITS(unsigned_wide, (int64_t)((uint64_t)args[0].integer >> (args[1].integer & 63)))
BITS(apply_bit_count, __builtin_popcountll((uint64_t)args[0].integer))

static bool bind_integers(expr_t *call, arena_t *arena, expr_error_t *err) {
    const type_t *type = coerce_arguments(call, 0, 1, WIDEN_STRINGS, arena, err);
    if (!type)
        return false;
    if (type->kind != TYPE_INT && type->kind != TYPE_BIGINT && type->kind != TYPE_NULL)
        return expr_refuse(err, -1, "'%s' takes INT or BIGINT, not %s", call->function->name, type_name(type, arena));
    call->type = type->kind == TYPE_NULL ? &type_int : type;
    return true;
}

static value_t apply_bit_get(const expr_t *call, const value_t *args, eval_t *eval) {
    int width = call->args[0]->type->kind == TYPE_INT ? 32 : 64;
    if (args[1].integer < 0 || args[1].integer >= width)
        return eval_fail(eval, "bit_get: position %d is not from 0 to %d", (int)args[1].integer, width - 1);
    return value_integer(args[0].integer >> args[1].integer & 1);
}

#define OF_INTEGERS(function) .apply = (function), .bind = bind_integers, .never_fails = true
#define TOTAL(function) .apply = (function), .never_fails = true

const function_t bitwise_functions[] = {
    {"&", NULL, "(a ANY, b ANY) ANY", "The bits set in both integers.", OF_INTEGERS(apply_and)},
    {"|", NULL, "(a ANY, b ANY) ANY", "The bits set in either integer.", OF_INTEGERS(apply_or)},
    {"^", NULL, "(a ANY, b ANY) ANY", "The bits set in just one of the integers.", OF_INTEGERS(apply_xor)},
    {"~", NULL, "(a ANY) ANY", "The integer with every bit inverted.", OF_INTEGERS(apply_not)},
    {"shiftleft", "<<", "(x INT, n INT) INT", "Shifts left by n modulo 32.", TOTAL(left_narrow)},
    {"shiftleft", "<<", "(x BIGINT, n INT) BIGINT", "Shifts left by n modulo 64.", TOTAL(left_wide)},
    {"shiftright", ">>", "(x INT, n INT) INT", "Shifts right by n modulo 32, keeping the sign.", TOTAL(right_narrow)},
    {"shiftright", ">>", "(x BIGINT, n INT) BIGINT", "Shifts right by n modulo 64, keeping the sign.",
     TOTAL(right_wide)},
    {"shiftrightunsigned", ">>>", "(x INT, n INT) INT", "Shifts right by n modulo 32, filling with zeros.",
     TOTAL(unsigned_narrow)},
    {"shiftrightunsigned", ">>>", "(x BIGINT, n INT) BIGINT", "Shifts right by n modulo 64, filling with zeros.",
     TOTAL(unsigned_wide)},
    {"bit_count", NULL, "(x BIGINT) INT", "How many of the 64 bits are set.", TOTAL(apply_bit_count),
     .uncast = PARAMETER(0)},
    {"bit_count", NULL, "(x BOOLEAN) INT", "1 for TRUE and 0 for FALSE.", TOTAL(apply_bit_count),
     .uncast = PARAMETER(0)},
    {"bit_get", "getbit", "(x INT, position INT) INT", "One of 32 bits, the lowest being 0.", .apply = apply_bit_get,
     .uncast = PARAMETER(0)},
    {"bit_get", "getbit", "(x BIGINT, position INT) INT", "One of 64 bits, the lowest being 0.", .apply = apply_bit_get,
     .uncast = PARAMETER(0)},
    {0},
};
