// A DOUBLE is rounded as it is printed, in decimal: round(2.675, 2) is 2.68, though the nearest double is below 2.675.
#include "operators/expr/groups.h"
#include "runtime/text/number.h"

#include <inttypes.h>
#include <math.h>

typedef enum { HALF_UP, HALF_EVEN, FLOOR, CEILING } rounding_t;

enum { MOST_DIGITS = 19 };

// Drops the last `places` decimal digits of a magnitude.
static uint64_t drop_digits(uint64_t magnitude, bool negative, int64_t places, rounding_t rounding) {
    uint64_t unit = 1;
    for (int64_t i = 0; i < places && i < MOST_DIGITS; i++)
        unit *= 10;
    uint64_t kept = magnitude / unit;
    uint64_t rest = magnitude % unit;
    if (rest == 0)
        return kept;
    if (rounding == FLOOR || rounding == CEILING)
        return kept + (negative == (rounding == FLOOR));
    if (places > MOST_DIGITS || rest != unit / 2)
        return kept + (places <= MOST_DIGITS && rest > unit / 2);
    return kept + (rounding == HALF_UP || kept % 2);
}

static value_t round_real(const expr_t *call, const value_t *args, rounding_t rounding, eval_t *eval) {
    double real = args[0].real;
    int64_t scale = call->arg_count > 1 ? args[1].integer : 0;
    if (!isfinite(real) || real == 0)
        return value_real(real + 0.0);
    if (scale == 0 && rounding <= HALF_EVEN)
        return value_real((rounding == HALF_UP ? round(real) : rint(real)) + 0.0);
    char digits[18];
    int exponent = 0;
    int count = real_digits(fabs(real), digits, &exponent);
    int64_t places = count - exponent - scale;
    if (places <= 0)
        return args[0];
    uint64_t magnitude = 0;
    for (int i = 0; i < count; i++)
        magnitude = magnitude * 10 + (uint64_t)(digits[i] - '0');
    buffer_t *text = eval_buffer(eval);
    integer_write((int64_t)drop_digits(magnitude, real < 0, places, rounding), text);
    buffer_append_char(text, 'e');
    integer_write(-scale, text);
    double rounded = 0;
    if (!real_parse(buffer_text(text), &rounded))
        rounded = INFINITY;
    return value_real(copysign(rounded, real) + 0.0);
}

static value_t round_integer(const expr_t *call, const value_t *args, rounding_t rounding, eval_t *eval) {
    int64_t integer = args[0].integer;
    int64_t places = call->arg_count > 1 ? -args[1].integer : 0;
    if (places <= 0)
        return args[0];
    uint64_t magnitude = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
    int64_t rounded = (int64_t)drop_digits(magnitude, integer < 0, places, rounding) * (integer < 0 ? -1 : 1);
    bool overflows = false;
    for (int64_t i = 0; i < places && rounded && !overflows; i++)
        overflows = __builtin_mul_overflow(rounded, 10, &rounded);
    if (overflows || (call->type->kind == TYPE_INT && rounded != (int32_t)rounded))
        return eval_fail(eval, "%s overflow in %s(%" PRId64 ", %" PRId64 ")", type_name(call->type, &eval->scratch),
                         call->function->name, integer, -places);
    return value_integer(rounded);
}

#define ROUNDING(name, rounding)                                                                                       \
    static value_t name##_real(const expr_t *call, const value_t *args, eval_t *eval) {                                \
        return round_real(call, args, rounding, eval);                                                                 \
    }                                                                                                                  \
    static value_t name##_integer(const expr_t *call, const value_t *args, eval_t *eval) {                             \
        return round_integer(call, args, rounding, eval);                                                              \
    }

ROUNDING(half_up, HALF_UP)
ROUNDING(half_even, HALF_EVEN)
ROUNDING(down, FLOOR)
ROUNDING(up, CEILING)

static value_t saturate(double whole) {
    if (isnan(whole))
        return value_integer(0);
    return value_integer(whole >= 0x1p63 ? INT64_MAX : whole <= -0x1p63 ? INT64_MIN : (int64_t)whole);
}

static value_t apply_floor(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return saturate(floor(args[0].real));
}

static value_t apply_ceil(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return saturate(ceil(args[0].real));
}

#define TO_SCALE(name, aliases, code, help)                                                                            \
    {name, aliases, "(x DOUBLE, scale INT?) DOUBLE", help, .apply = code##_real, .never_fails = true},                 \
        {name, aliases, "(x INT, scale INT?) INT", help, .apply = code##_integer}, {                                   \
        name, aliases, "(x BIGINT, scale INT?) BIGINT", help, .apply = code##_integer                                  \
    }

// DOUBLE comes first, since a STRING is read as one.
const function_t rounding_functions[] = {
    TO_SCALE("round", NULL, half_up, "Rounds to `scale` decimals (default 0), halves going away from zero."),
    TO_SCALE("bround", NULL, half_even, "Rounds to `scale` decimals (default 0), halves going to the even digit."),
    {"floor", NULL, "(x DOUBLE) BIGINT", "The largest integer that is at most x.", .apply = apply_floor,
     .never_fails = true},
    {"floor", NULL, "(x DOUBLE, scale INT) DOUBLE", "Rounds down to `scale` decimals.", .apply = down_real,
     .never_fails = true},
    {"floor", NULL, "(x INT, scale INT) BIGINT", "Rounds down to `scale` decimals.", .apply = down_integer},
    {"floor", NULL, "(x BIGINT, scale INT?) BIGINT", "Rounds down to `scale` decimals.", .apply = down_integer},
    {"ceil", "ceiling", "(x DOUBLE) BIGINT", "The smallest integer that is at least x.", .apply = apply_ceil,
     .never_fails = true},
    {"ceil", "ceiling", "(x DOUBLE, scale INT) DOUBLE", "Rounds up to `scale` decimals.", .apply = up_real,
     .never_fails = true},
    {"ceil", "ceiling", "(x INT, scale INT) BIGINT", "Rounds up to `scale` decimals.", .apply = up_integer},
    {"ceil", "ceiling", "(x BIGINT, scale INT?) BIGINT", "Rounds up to `scale` decimals.", .apply = up_integer},
    {0},
};
