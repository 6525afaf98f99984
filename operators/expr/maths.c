#include "operators/expr/groups.h"

#include <math.h>

// The mean radius, which keeps a great circle within 0.5% of the true distance.
static const double EARTH_RADIUS_KM = 6371.0088;
static const double RADIANS_PER_DEGREE = M_PI / 180;

// `result` is a value computed from the DOUBLE `x`.
#define OF_REAL(name, result)                                                                                          \
    static value_t run_##name(const expr_t *call, eval_t *eval) {                                                      \
        value_t arg = expr_run(call->args[0], eval);                                                                   \
        double x = arg.real;                                                                                           \
        return arg.null ? VALUE_NULL : (result);                                                                       \
    }
#define FROM_LIBM(name) OF_REAL(name, value_real(name(x)))

FROM_LIBM(sqrt)
FROM_LIBM(cbrt)
FROM_LIBM(exp)
FROM_LIBM(expm1)
FROM_LIBM(sin)
FROM_LIBM(cos)
FROM_LIBM(tan)
FROM_LIBM(asin)
FROM_LIBM(acos)
FROM_LIBM(atan)
FROM_LIBM(sinh)
FROM_LIBM(cosh)
FROM_LIBM(tanh)
FROM_LIBM(asinh)
FROM_LIBM(acosh)
FROM_LIBM(atanh)
FROM_LIBM(fabs)
FROM_LIBM(rint)
OF_REAL(cot, value_real(1 / tan(x)))
OF_REAL(sec, value_real(1 / cos(x)))
OF_REAL(csc, value_real(1 / sin(x)))
OF_REAL(degrees, value_real((180 / M_PI) * x))
OF_REAL(radians, value_real((RADIANS_PER_DEGREE)*x))
OF_REAL(ln, x <= 0 ? VALUE_NULL : value_real(log(x)))
OF_REAL(log10, x <= 0 ? VALUE_NULL : value_real(log10(x)))
OF_REAL(log2, x <= 0 ? VALUE_NULL : value_real(log(x) / M_LN2))
OF_REAL(log1p, x <= -1 ? VALUE_NULL : value_real(log1p(x)))
OF_REAL(sign, value_real(x > 0 ? 1 : x < 0 ? -1 : x))
OF_REAL(negate_real, value_real(-x))

#define OF_ARGS(name, result)                                                                                          \
    static value_t apply_##name(const expr_t *call, const value_t *args, eval_t *eval) {                               \
        (void)call, (void)args, (void)eval;                                                                            \
        return result;                                                                                                 \
    }

// C makes 1 to any power 1, where Java leaves it undefined.
static double power(double base, double exponent) {
    return fabs(base) == 1 && !isfinite(exponent) ? (double)NAN : pow(base, exponent);
}

static value_t logarithm(double base, double x) {
    return base <= 0 || x <= 0 ? VALUE_NULL : value_real(log(x) / log(base));
}

static value_t factorial(int64_t n) {
    if (n < 0 || n > 20)
        return VALUE_NULL;
    int64_t product = 1;
    for (int64_t i = 2; i <= n; i++)
        product *= i;
    return value_integer(product);
}

static value_t width_bucket(double x, double low, double high, int64_t buckets) {
    if (buckets <= 0 || buckets == INT64_MAX || isnan(x) || low == high || !isfinite(low) || !isfinite(high))
        return VALUE_NULL;
    if (low < high ? x < low : x > low)
        return value_integer(0);
    if (low < high ? x >= high : x <= high)
        return value_integer(buckets + 1);
    double before = (double)buckets * (x - low) / (high - low);
    // As in Spark, rounding may carry x just past the last bucket.
    return value_integer(before < 0x1p63 ? (int64_t)before + 1 : buckets);
}

OF_ARGS(pi, value_real(M_PI))
OF_ARGS(e, value_real(M_E))
OF_ARGS(pow, value_real(power(args[0].real, args[1].real)))
OF_ARGS(log, logarithm(args[0].real, args[1].real))
// Adding zero turns -0.0 into 0.0.
OF_ARGS(atan2, value_real(atan2(args[0].real + 0.0, args[1].real + 0.0)))
OF_ARGS(hypot, value_real(hypot(args[0].real, args[1].real)))
OF_ARGS(factorial, factorial(args[0].integer))
OF_ARGS(width_bucket, width_bucket(args[0].real, args[1].real, args[2].real, args[3].integer))
OF_ARGS(sign_of_interval, value_real((args[0].integer > 0) - (args[0].integer < 0)))

static value_t run_isnan(const expr_t *call, eval_t *eval) {
    value_t arg = expr_run(call->args[0], eval);
    return value_integer(!arg.null && isnan(arg.real));
}

static value_t apply_distance_km(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    for (size_t i = 0; i < 4; i += 2)
        if (fabs(args[i].real) > 90)
            return eval_fail(eval, "distance_km: latitude %s is not from -90 to 90",
                             eval_quote(eval, &type_double, args[i]));
    double from = args[0].real * RADIANS_PER_DEGREE;
    double to = args[2].real * RADIANS_PER_DEGREE;
    double north = sin((to - from) / 2);
    double east = sin((args[3].real - args[1].real) * RADIANS_PER_DEGREE / 2);
    double haversine = north * north + cos(from) * cos(to) * east * east;
    return value_real(2 * EARTH_RADIUS_KM * asin(sqrt(haversine > 1 ? 1 : haversine)));
}

// `call->literal` holds the one value of the type that has no opposite.
static value_t apply_negate(const expr_t *call, const value_t *args, eval_t *eval) {
    if (args[0].integer != call->literal.integer)
        return value_integer(-args[0].integer);
    return eval_fail(eval, "%s overflow in %s(%s)", type_name(call->type, &eval->scratch), call->function->name,
                     eval_quote(eval, call->type, args[0]));
}

static value_t apply_abs(const expr_t *call, const value_t *args, eval_t *eval) {
    return args[0].integer < 0 ? apply_negate(call, args, eval) : args[0];
}

static bool bind_signed(expr_t *call, arena_t *arena, expr_error_t *err) {
    (void)arena, (void)err;
    bool is_narrow = call->type->kind == TYPE_INT || call->type->kind == TYPE_MONTHS;
    call->literal = value_integer(is_narrow ? INT32_MIN : INT64_MIN);
    return true;
}

static bool bind_positive(expr_t *call, arena_t *arena, expr_error_t *err) {
    (void)arena, (void)err;
    *call = *call->args[0];
    return true;
}

#define REAL(name, help) {#name, NULL, "(x DOUBLE) DOUBLE", help, .run = run_##name, .never_fails = true}
#define TOTAL(name) .apply = apply_##name, .never_fails = true
#define SIGNED_INTEGRALS(name, help, ...)                                                                              \
    {name, NULL, "(x INT) INT", help, __VA_ARGS__}, {name, NULL, "(x BIGINT) BIGINT", help, __VA_ARGS__},              \
        {name, NULL, "(x INTERVAL) INTERVAL", help, __VA_ARGS__}, {                                                    \
        name, NULL, "(x INTERVAL YEAR TO MONTH) INTERVAL YEAR TO MONTH", help, __VA_ARGS__                             \
    }

const function_t maths_functions[] = {
    {"negative", NULL, "(x DOUBLE) DOUBLE", "-x.", .run = run_negate_real, .never_fails = true},
    SIGNED_INTEGRALS("negative", "-x.", .apply = apply_negate, .bind = bind_signed),
    {"positive", NULL, "(x DOUBLE) DOUBLE", "+x.", .bind = bind_positive},
    SIGNED_INTEGRALS("positive", "+x.", .bind = bind_positive),
    {"abs", NULL, "(x DOUBLE) DOUBLE", "The absolute value.", .run = run_fabs, .never_fails = true},
    SIGNED_INTEGRALS("abs", "The absolute value.", .apply = apply_abs, .bind = bind_signed),
    {"sign", "signum", "(x DOUBLE) DOUBLE", "-1.0, 0.0 or 1.0.", .run = run_sign, .never_fails = true},
    {"sign", "signum", "(x INTERVAL) DOUBLE", "-1.0, 0.0 or 1.0.", TOTAL(sign_of_interval)},
    {"sign", "signum", "(x INTERVAL YEAR TO MONTH) DOUBLE", "-1.0, 0.0 or 1.0.", TOTAL(sign_of_interval)},
    {"isnan", NULL, "(x DOUBLE) BOOLEAN", "Whether x is NaN; FALSE for NULL.", .run = run_isnan, .never_fails = true},
    REAL(rint, "The nearest whole number, halves going to the even one."),
    REAL(sqrt, "The square root; NaN if x is negative."),
    REAL(cbrt, "The cube root."),
    REAL(exp, "e to the power x."),
    REAL(expm1, "exp(x) - 1, accurate near zero."),
    {"pow", "power", "(base DOUBLE, exponent DOUBLE) DOUBLE", "The base raised to the exponent.", TOTAL(pow)},
    REAL(ln, "The natural logarithm; NULL unless x is positive."),
    {"log", NULL, "(x DOUBLE) DOUBLE", "The same as ln.", .run = run_ln, .never_fails = true},
    {"log", NULL, "(base DOUBLE, x DOUBLE) DOUBLE", "The logarithm; NULL unless both are positive.", TOTAL(log)},
    REAL(log10, "The logarithm to base 10; NULL unless x is positive."),
    REAL(log2, "The logarithm to base 2; NULL unless x is positive."),
    REAL(log1p, "ln(1 + x), accurate near zero."),
    REAL(sin, "The sine of x radians."),
    REAL(cos, "The cosine of x radians."),
    REAL(tan, "The tangent of x radians."),
    REAL(cot, "The cotangent of x radians."),
    REAL(sec, "The secant of x radians."),
    REAL(csc, "The cosecant of x radians."),
    REAL(asin, "The inverse sine, in radians."),
    REAL(acos, "The inverse cosine, in radians."),
    REAL(atan, "The inverse tangent, in radians."),
    {"atan2", NULL, "(y DOUBLE, x DOUBLE) DOUBLE", "The angle of the point (x, y), in radians.", TOTAL(atan2)},
    REAL(sinh, "The hyperbolic sine."),
    REAL(cosh, "The hyperbolic cosine."),
    REAL(tanh, "The hyperbolic tangent."),
    REAL(asinh, "The inverse hyperbolic sine."),
    REAL(acosh, "The inverse hyperbolic cosine."),
    REAL(atanh, "The inverse hyperbolic tangent."),
    REAL(degrees, "Radians as degrees."),
    REAL(radians, "Degrees as radians."),
    {"hypot", NULL, "(x DOUBLE, y DOUBLE) DOUBLE", "sqrt(x * x + y * y), without overflow.", TOTAL(hypot)},
    {"pi", NULL, "() DOUBLE", "The ratio of a circle's circumference to its diameter.", TOTAL(pi)},
    {"e", NULL, "() DOUBLE", "The base of natural logarithms.", TOTAL(e)},
    {"factorial", NULL, "(n INT) BIGINT", "n!, or NULL unless n is from 0 to 20.", TOTAL(factorial)},
    {"width_bucket", NULL, "(x DOUBLE, low DOUBLE, high DOUBLE, buckets BIGINT) BIGINT",
     "Which of the equal buckets holds x, from 1; 0 or buckets + 1 outside them.", TOTAL(width_bucket)},
    {"distance_km", NULL, "(lat1 DOUBLE, lon1 DOUBLE, lat2 DOUBLE, lon2 DOUBLE) DOUBLE",
     "The great-circle distance between two points given in degrees. Not in Spark.", .apply = apply_distance_km},
    {0},
};
