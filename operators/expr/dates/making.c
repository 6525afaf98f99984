// Dates, times and intervals from their fields.
#include "operators/expr/dates/dates.h"

#include <math.h>

// Beyond it no year fits a DATE.
enum { LAST_YEAR = 5000000 };

static civil_t date_of(const value_t *args) {
    return (civil_t){.year = (int)args[0].integer, .month = (int)args[1].integer, .day = (int)args[2].integer};
}

static bool exists(const civil_t *civil) {
    return civil->year >= -LAST_YEAR && civil->year <= LAST_YEAR && calendar_is_valid(civil);
}

value_t dates_make_date(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    civil_t civil = date_of(args);
    if (!exists(&civil))
        return eval_fail(eval, "make_date: there is no date %d-%02d-%02d", civil.year, civil.month, civil.day);
    return value_integer(calendar_days(civil.year, civil.month, civil.day));
}

// Second 60 is the start of the next minute.
value_t dates_make_timestamp(const expr_t *call, const value_t *args, eval_t *eval) {
    civil_t civil = date_of(args);
    civil.hour = (int)args[3].integer;
    civil.minute = (int)args[4].integer;
    double seconds = args[5].real;
    int64_t time = 0;
    if (seconds >= 0 && seconds <= 60 && exists(&civil) && calendar_join(&civil, &time) &&
        !__builtin_add_overflow(time, llround(seconds * SECOND), &time))
        return call->arg_count > 6 ? dates_local_to_utc(call, time, args[6], eval) : value_integer(time);
    if (call_is_lenient(call))
        return VALUE_NULL;
    return eval_fail(eval, "make_timestamp: there is no time %d-%02d-%02d %02d:%02d:%02g", civil.year, civil.month,
                     civil.day, civil.hour, civil.minute, seconds);
}

// Adds up days, hours, minutes and seconds, from the argument at `first` on.
static value_t sum_duration(const expr_t *call, const value_t *args, size_t first, int64_t weeks, eval_t *eval) {
    double microseconds = first + 3 < call->arg_count ? args[first + 3].real * SECOND : 0;
    int64_t days = 7 * weeks + call_integer(call, args, first, 0);
    int64_t minutes =
        (24 * days + call_integer(call, args, first + 1, 0)) * 60 + call_integer(call, args, first + 2, 0);
    int64_t total = 0;
    if (!(fabs(microseconds) < 0x1p63) || __builtin_mul_overflow(minutes, MINUTE, &total) ||
        __builtin_add_overflow(total, llround(microseconds), &total))
        return dates_overflow(call, eval);
    return value_integer(total);
}

value_t dates_make_duration(const expr_t *call, const value_t *args, eval_t *eval) {
    return sum_duration(call, args, 0, 0, eval);
}

value_t dates_make_months(const expr_t *call, const value_t *args, eval_t *eval) {
    int64_t months = 12 * call_integer(call, args, 0, 0) + call_integer(call, args, 1, 0);
    return months < INT32_MIN || months > INT32_MAX ? dates_overflow(call, eval) : value_integer(months);
}

static bool are_zeros(const expr_t *call, size_t first, size_t end) {
    for (size_t i = first; i < end && i < call->arg_count; i++)
        if (call->args[i]->kind != EXPR_LITERAL || call->args[i]->literal.integer)
            return false;
    return true;
}

bool dates_bind_interval(expr_t *call, arena_t *arena, expr_error_t *err) {
    (void)arena;
    call->type = are_zeros(call, 0, 2) ? &type_interval : &type_months;
    return call->type == &type_interval || are_zeros(call, 2, call->arg_count) ||
           expr_refuse(err, -1,
                       "one interval cannot hold both months and shorter units; add make_ym_interval and "
                       "make_dt_interval in turn");
}

value_t dates_make_interval(const expr_t *call, const value_t *args, eval_t *eval) {
    if (call->type->kind == TYPE_MONTHS)
        return dates_make_months(call, args, eval);
    return sum_duration(call, args, 3, call_integer(call, args, 2, 0), eval);
}
