// The binary operators on numbers, times and intervals. A try_ function shares its operator's code, and differs only
// once that has failed.
#include "operators/expr/coerce.h"
#include "operators/expr/groups.h"
#include "runtime/memory.h"
#include "runtime/time/calendar.h"

#include <math.h>

typedef enum { ADD, SUBTRACT, MULTIPLY, DIVIDE, QUOTIENT, REMAINDER, PMOD } operation_t;

typedef struct {
    operation_t operation;
    const type_t *left, *right, *result;
    value_t (*run)(const expr_t *call, eval_t *eval);
} rule_t;

static const struct {
    const char *name, *lenient_name;
} operations[] = {
    [ADD] = {"+", "try_add"},       [SUBTRACT] = {"-", "try_subtract"}, [MULTIPLY] = {"*", "try_multiply"},
    [DIVIDE] = {"/", "try_divide"}, [QUOTIENT] = {"div", ""},           [REMAINDER] = {"%", "try_mod"},
    [PMOD] = {"pmod", ""},
};

static bool is_zero(const type_t *type, value_t value) {
    return type->kind == TYPE_DOUBLE ? value.real == 0 : value.integer == 0;
}

__attribute__((cold)) static value_t fail(const expr_t *call, value_t left, value_t right, eval_t *eval) {
    const rule_t *rule = call->data;
    const char *lenient_name = operations[rule->operation].lenient_name;
    if (expr_is_call(call, lenient_name))
        return VALUE_NULL;
    const char *cause = "division by zero";
    if (rule->operation < DIVIDE || !is_zero(rule->right, right))
        cause = arena_printf(&eval->scratch, "%s overflow", type_name(call->type, &eval->scratch));
    const char *left_text = eval_quote(eval, rule->left, left);
    return eval_fail(eval, "%s in %s %s %s%s%s%s", cause, left_text, operations[rule->operation].name,
                     eval_quote(eval, rule->right, right), *lenient_name ? "; " : "", lenient_name,
                     *lenient_name ? " gives NULL instead" : "");
}

// `succeeds` computes `out` from `a` and `b`. If the operand at `first` is NULL, the other is not evaluated.
#define OPERATOR_FROM(first, name, succeeds)                                                                           \
    static value_t name(const expr_t *call, eval_t *eval) {                                                            \
        value_t one = expr_run(call->args[first], eval);                                                               \
        if (one.null)                                                                                                  \
            return VALUE_NULL;                                                                                         \
        value_t other = expr_run(call->args[1 - (first)], eval);                                                       \
        if (other.null)                                                                                                \
            return VALUE_NULL;                                                                                         \
        value_t a = (first) ? other : one, b = (first) ? one : other, out = {0};                                       \
        return (succeeds) ? out : fail(call, a, b, eval);                                                              \
    }
#define OPERATOR(name, succeeds) OPERATOR_FROM(0, name, succeeds)
// Spark evaluates a divisor first.
#define DIVISION(name, succeeds) OPERATOR_FROM(1, name, succeeds)

static inline bool put(int64_t integer, value_t *out) {
    out->integer = integer;
    return true;
}

static inline bool put_narrow(int64_t integer, value_t *out) {
    out->integer = integer;
    return integer == (int32_t)integer;
}

static inline bool put_real(double real, value_t *out) {
    out->real = real;
    return true;
}

static inline bool put_rounded(double real, value_t *out) {
    return real >= -0x1p63 && real < 0x1p63 && put((int64_t)round(real), out);
}

static inline bool can_divide(int64_t dividend, int64_t divisor) {
    return divisor != 0 && (divisor != -1 || dividend != INT64_MIN);
}

static inline int64_t remainder_of(int64_t dividend, int64_t divisor) {
    return divisor == -1 ? 0 : dividend % divisor;
}

static int64_t pmod_of(int64_t dividend, int64_t divisor) {
    int64_t rest = remainder_of(dividend, divisor);
    return rest < 0 && divisor > 0 ? rest + divisor : rest;
}

static double real_pmod_of(double dividend, double divisor) {
    double rest = fmod(dividend, divisor);
    return rest < 0 ? fmod(rest + divisor, divisor) : rest;
}

static uint64_t magnitude(int64_t integer) {
    return integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
}

// Halves go away from zero.
static int64_t rounded_quotient(int64_t dividend, int64_t divisor) {
    bool rounds_away = 2 * magnitude(dividend % divisor) >= magnitude(divisor);
    return dividend / divisor + (!rounds_away ? 0 : (dividend < 0) == (divisor < 0) ? 1 : -1);
}

static bool move_date(int64_t days, int64_t months, value_t *out) {
    int64_t time = 0;
    return !__builtin_mul_overflow(days, DAY, &time) && calendar_add_months(time, months, &time) &&
           put(floor_divide(time, DAY), out);
}

OPERATOR(add_narrow, put_narrow(a.integer + b.integer, &out))
OPERATOR(add_wide, !__builtin_add_overflow(a.integer, b.integer, &out.integer))
OPERATOR(add_reals, put_real(a.real + b.real, &out))
OPERATOR(subtract_narrow, put_narrow(a.integer - b.integer, &out))
OPERATOR(subtract_wide, !__builtin_sub_overflow(a.integer, b.integer, &out.integer))
OPERATOR(subtract_reals, put_real(a.real - b.real, &out))
OPERATOR(multiply_narrow, !__builtin_mul_overflow(a.integer, b.integer, &out.integer) && put_narrow(out.integer, &out))
OPERATOR(multiply_wide, !__builtin_mul_overflow(a.integer, b.integer, &out.integer))
OPERATOR(multiply_reals, put_real((a.real) * (b.real), &out))
DIVISION(divide_reals, b.real != 0 && put_real(a.real / b.real, &out))
DIVISION(quotient, can_divide(a.integer, b.integer) && put(a.integer / b.integer, &out))
DIVISION(remainder_integers, b.integer != 0 && put(remainder_of(a.integer, b.integer), &out))
DIVISION(remainder_reals, b.real != 0 && put_real(fmod(a.real, b.real), &out))
DIVISION(pmod_integers, b.integer != 0 && put(pmod_of(a.integer, b.integer), &out))
DIVISION(pmod_reals, b.real != 0 && put_real(real_pmod_of(a.real, b.real), &out))

OPERATOR(time_plus_months, calendar_add_months(a.integer, b.integer, &out.integer))
OPERATOR(months_plus_time, calendar_add_months(b.integer, a.integer, &out.integer))
OPERATOR(time_minus_months, calendar_add_months(a.integer, -b.integer, &out.integer))
OPERATOR(date_plus_months, move_date(a.integer, b.integer, &out))
OPERATOR(months_plus_date, move_date(b.integer, a.integer, &out))
OPERATOR(date_minus_months, move_date(a.integer, -b.integer, &out))
OPERATOR(date_plus_days, put_narrow(a.integer + b.integer / DAY, &out))
OPERATOR(days_plus_date, put_narrow(a.integer / DAY + b.integer, &out))
OPERATOR(date_minus_days, put_narrow(a.integer - b.integer / DAY, &out))
OPERATOR(date_minus_date, !__builtin_mul_overflow(a.integer - b.integer, DAY, &out.integer))
OPERATOR(interval_times_real, put_rounded((double)a.integer *b.real, &out))
OPERATOR(real_times_interval, put_rounded((double)b.integer *a.real, &out))
OPERATOR(months_times_real, put_rounded((double)a.integer *b.real, &out) && put_narrow(out.integer, &out))
OPERATOR(real_times_months, put_rounded((double)b.integer *a.real, &out) && put_narrow(out.integer, &out))
OPERATOR(interval_over_integer, can_divide(a.integer, b.integer) && put(rounded_quotient(a.integer, b.integer), &out))
OPERATOR(interval_over_real, b.real != 0 && put_rounded((double)a.integer / b.real, &out))
OPERATOR(months_over_real,
         b.real != 0 && put_rounded((double)a.integer / b.real, &out) && put_narrow(out.integer, &out))

// Of those that fit equally well, the first applies.
static const rule_t rules[] = {
    {ADD, &type_int, &type_int, &type_int, add_narrow},
    {ADD, &type_bigint, &type_bigint, &type_bigint, add_wide},
    {ADD, &type_double, &type_double, &type_double, add_reals},
    {ADD, &type_interval, &type_interval, &type_interval, add_wide},
    {ADD, &type_months, &type_months, &type_months, add_narrow},
    {ADD, &type_date, &type_int, &type_date, add_narrow},
    {ADD, &type_int, &type_date, &type_date, add_narrow},
    {ADD, &type_timestamp, &type_interval, &type_timestamp, add_wide},
    {ADD, &type_interval, &type_timestamp, &type_timestamp, add_wide},
    {ADD, &type_timestamp, &type_months, &type_timestamp, time_plus_months},
    {ADD, &type_months, &type_timestamp, &type_timestamp, months_plus_time},
    {ADD, &type_date, &type_months, &type_date, date_plus_months},
    {ADD, &type_months, &type_date, &type_date, months_plus_date},
    {SUBTRACT, &type_int, &type_int, &type_int, subtract_narrow},
    {SUBTRACT, &type_bigint, &type_bigint, &type_bigint, subtract_wide},
    {SUBTRACT, &type_double, &type_double, &type_double, subtract_reals},
    {SUBTRACT, &type_interval, &type_interval, &type_interval, subtract_wide},
    {SUBTRACT, &type_months, &type_months, &type_months, subtract_narrow},
    {SUBTRACT, &type_date, &type_date, &type_interval, date_minus_date},
    {SUBTRACT, &type_date, &type_int, &type_date, subtract_narrow},
    {SUBTRACT, &type_timestamp, &type_timestamp, &type_interval, subtract_wide},
    {SUBTRACT, &type_timestamp, &type_interval, &type_timestamp, subtract_wide},
    {SUBTRACT, &type_timestamp, &type_months, &type_timestamp, time_minus_months},
    {SUBTRACT, &type_date, &type_months, &type_date, date_minus_months},
    {MULTIPLY, &type_int, &type_int, &type_int, multiply_narrow},
    {MULTIPLY, &type_bigint, &type_bigint, &type_bigint, multiply_wide},
    {MULTIPLY, &type_double, &type_double, &type_double, multiply_reals},
    {MULTIPLY, &type_interval, &type_bigint, &type_interval, multiply_wide},
    {MULTIPLY, &type_bigint, &type_interval, &type_interval, multiply_wide},
    {MULTIPLY, &type_interval, &type_double, &type_interval, interval_times_real},
    {MULTIPLY, &type_double, &type_interval, &type_interval, real_times_interval},
    {MULTIPLY, &type_months, &type_double, &type_months, months_times_real},
    {MULTIPLY, &type_double, &type_months, &type_months, real_times_months},
    {DIVIDE, &type_double, &type_double, &type_double, divide_reals},
    {DIVIDE, &type_interval, &type_bigint, &type_interval, interval_over_integer},
    {DIVIDE, &type_interval, &type_double, &type_interval, interval_over_real},
    {DIVIDE, &type_months, &type_double, &type_months, months_over_real},
    {QUOTIENT, &type_bigint, &type_bigint, &type_bigint, quotient},
    {QUOTIENT, &type_interval, &type_interval, &type_bigint, quotient},
    {QUOTIENT, &type_months, &type_months, &type_bigint, quotient},
    {REMAINDER, &type_int, &type_int, &type_int, remainder_integers},
    {REMAINDER, &type_bigint, &type_bigint, &type_bigint, remainder_integers},
    {REMAINDER, &type_double, &type_double, &type_double, remainder_reals},
    {PMOD, &type_int, &type_int, &type_int, pmod_integers},
    {PMOD, &type_bigint, &type_bigint, &type_bigint, pmod_integers},
    {PMOD, &type_double, &type_double, &type_double, pmod_reals},
};

static bool is_whole_days(const expr_t *arg) {
    return arg->kind == EXPR_LITERAL && arg->type->kind == TYPE_INTERVAL && arg->literal.integer % DAY == 0;
}

// Spark keeps a DATE that moves by an INTERVAL DAY a DATE. An interval here has no unit, so a literal's value decides.
static const rule_t *find_rule_for_days(operation_t operation, const expr_t *left, const expr_t *right) {
    static const rule_t later = {ADD, &type_date, &type_interval, &type_date, date_plus_days};
    static const rule_t later_reversed = {ADD, &type_interval, &type_date, &type_date, days_plus_date};
    static const rule_t earlier = {SUBTRACT, &type_date, &type_interval, &type_date, date_minus_days};
    if (operation <= SUBTRACT && left->type->kind == TYPE_DATE && is_whole_days(right))
        return operation == ADD ? &later : &earlier;
    return operation == ADD && right->type->kind == TYPE_DATE && is_whole_days(left) ? &later_reversed : NULL;
}

static fit_t fit_operand(const type_t *from, const type_t *to) {
    if (from->kind == TYPE_STRING)
        return to->kind == TYPE_BIGINT || to->kind == TYPE_INTERVAL || to->kind == TYPE_MONTHS ? FIT_NONE : FIT_CASTS;
    fit_t fit = coerce_fit(from, to);
    return fit == FIT_CASTS ? FIT_NONE : fit;
}

static const rule_t *find_rule(operation_t operation, const type_t *left, const type_t *right) {
    const rule_t *best = NULL;
    unsigned best_score = 0;
    for (const rule_t *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        unsigned score = (unsigned)fit_operand(left, rule->left) * (unsigned)fit_operand(right, rule->right);
        if (rule->operation == operation && score > best_score) {
            best = rule;
            best_score = score;
        }
    }
    return best;
}

static bool are_kinds(const type_t *left, const type_t *right, type_kind_t one, type_kind_t other) {
    return (left->kind == one && right->kind == other) || (left->kind == other && right->kind == one);
}

// A STRING is read as a number or a time only where the other operand says which.
static bool is_ambiguous(operation_t operation, const type_t *left, const type_t *right) {
    return are_kinds(left, right, TYPE_STRING, TYPE_STRING) || are_kinds(left, right, TYPE_STRING, TYPE_NULL) ||
           (operation == ADD && are_kinds(left, right, TYPE_STRING, TYPE_DATE)) ||
           (operation <= SUBTRACT && are_kinds(left, right, TYPE_STRING, TYPE_MONTHS));
}

static const rule_t *choose_rule(operation_t operation, const expr_t *call, arena_t *arena) {
    const rule_t *rule = find_rule_for_days(operation, call->args[0], call->args[1]);
    if (rule)
        return rule;
    const type_t *left = call->args[0]->type;
    const type_t *right = call->args[1]->type;
    if (is_ambiguous(operation, left, right))
        return NULL;
    if (operation == ADD && are_kinds(left, right, TYPE_DATE, TYPE_NULL))
        return left->kind == TYPE_DATE ? find_rule(ADD, left, &type_interval) : find_rule(ADD, &type_interval, right);
    const type_t *common = expr_common_type(arena, left, right);
    if (common && common->kind == TYPE_NULL)
        common = operation == QUOTIENT ? &type_bigint : &type_double;
    return common && type_is_numeric(common) ? find_rule(operation, common, common) : find_rule(operation, left, right);
}

static bool cannot_fail(const expr_t *call, const rule_t *rule) {
    if (expr_is_call(call, operations[rule->operation].lenient_name))
        return true;
    if (rule->operation < DIVIDE)
        return rule->result->kind == TYPE_DOUBLE;
    const expr_t *divisor = call->args[1];
    return type_is_numeric(rule->result) && divisor->kind == EXPR_LITERAL && !is_zero(rule->right, divisor->literal) &&
           (rule->operation != QUOTIENT || divisor->literal.integer != -1);
}

static value_t run_forgiving(const expr_t *call, eval_t *eval) {
    if (eval->failed)
        return VALUE_NULL;
    value_t result = expr_run(call->data, eval);
    if (eval->failed)
        result = VALUE_NULL;
    eval->failed = false;
    return result;
}

// Unless both are numbers, a try_ function also forgives its operands' failures.
static bool bind_forgiving(expr_t *call, operation_t operation, arena_t *arena, expr_error_t *err) {
    const expr_t *strict = expr_call(arena, operations[operation].name, call->args, 2, err);
    if (!strict)
        return false;
    call->type = strict->type;
    call->run = run_forgiving;
    call->data = strict;
    call->never_fails = true;
    return true;
}

static bool apply_rule(expr_t *call, const rule_t *rule, arena_t *arena, expr_error_t *err) {
    bool has_string = call->args[0]->type->kind == TYPE_STRING || call->args[1]->type->kind == TYPE_STRING;
    if (!coerce_argument(call, 0, rule->left, arena, err) || !coerce_argument(call, 1, rule->right, arena, err))
        return false;
    call->type = rule->result;
    call->run = rule->run;
    call->data = rule;
    call->never_fails = cannot_fail(call, rule);
    // A time in a STRING that moves by an INTERVAL is a STRING again.
    if (has_string && rule->result->kind == TYPE_TIMESTAMP &&
        (rule->left->kind == TYPE_INTERVAL || rule->right->kind == TYPE_INTERVAL))
        *call = *expr_cast(arena, arena_copy(arena, call, sizeof *call), &type_string, err);
    return true;
}

static bool bind_operator(expr_t *call, arena_t *arena, expr_error_t *err) {
    operation_t operation = ADD;
    while (operation < PMOD && !expr_is_call(call, operations[operation].name) &&
           !expr_is_call(call, operations[operation].lenient_name))
        operation++;
    if (expr_is_call(call, operations[operation].lenient_name) &&
        !(type_is_numeric(call->args[0]->type) && type_is_numeric(call->args[1]->type)))
        return bind_forgiving(call, operation, arena, err);
    const rule_t *rule = choose_rule(operation, call, arena);
    if (!rule) {
        static const char *const accepted[] = {
            [ADD] = "numbers, intervals, a time and an interval, or a DATE and an INT",
            [SUBTRACT] = "numbers, intervals, times, a time and an interval, or a DATE and an INT",
            [MULTIPLY] = "numbers, or an interval and a number",
            [DIVIDE] = "numbers, or an interval and a number",
            [QUOTIENT] = "integers or intervals",
            [REMAINDER] = "numbers",
            [PMOD] = "numbers",
        };
        return expr_refuse(err, -1, "'%s' cannot take %s and %s; it takes %s", call->function->name,
                           type_name(call->args[0]->type, arena), type_name(call->args[1]->type, arena),
                           accepted[operation]);
    }
    return apply_rule(call, rule, arena, err);
}

#define OPERANDS "(a ANY, b ANY) ANY"

const function_t arithmetic_functions[] = {
    {"+", NULL, OPERANDS, "Adds numbers, intervals, an interval to a time, or days to a date.", .bind = bind_operator},
    {"-", NULL, OPERANDS, "Subtracts. The difference of two times is an INTERVAL.", .bind = bind_operator},
    {"*", NULL, OPERANDS, "Multiplies numbers, or an interval by a number.", .bind = bind_operator},
    {"/", NULL, OPERANDS, "Divides numbers, as DOUBLE, or an interval by a number.", .bind = bind_operator},
    {"div", NULL, OPERANDS, "Divides integers or intervals, and drops the fraction.", .bind = bind_operator},
    {"%", "mod", OPERANDS, "The remainder, with the sign of a.", .bind = bind_operator},
    {"pmod", NULL, OPERANDS, "The remainder, not negative if b is positive.", .bind = bind_operator},
    {"try_add", NULL, OPERANDS, "a + b, or NULL on overflow.", .bind = bind_operator},
    {"try_subtract", NULL, OPERANDS, "a - b, or NULL on overflow.", .bind = bind_operator},
    {"try_multiply", NULL, OPERANDS, "a * b, or NULL on overflow.", .bind = bind_operator},
    {"try_divide", NULL, OPERANDS, "a / b, or NULL if b is zero.", .bind = bind_operator},
    {"try_mod", NULL, OPERANDS, "a % b, or NULL if b is zero.", .bind = bind_operator},
    {0},
};
