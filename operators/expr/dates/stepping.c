// Moving, measuring and truncating by the calendar's units.
#include "operators/expr/dates/dates.h"
#include "operators/expr/strings/prepared.h"
#include "runtime/memory.h"

#include <math.h>

#define WEEK (7 * DAY)

// A unit is a fixed length of time, or else a number of months.
typedef struct {
    const char *names;
    int64_t duration;
    int months;
} unit_t;

static const unit_t units[] = {
    {"MICROSECOND", 1, 0}, {"MILLISECOND", MILLISECOND, 0}, {"SECOND", SECOND, 0}, {"MINUTE", MINUTE, 0},
    {"HOUR", HOUR, 0},     {"DAY DD DAYOFYEAR", DAY, 0},    {"WEEK", WEEK, 0},     {"MONTH MON MM", 0, 1},
    {"QUARTER", 0, 3},     {"YEAR YYYY YY", 0, 12},
};

static const unit_t no_unit = {"", 0, 0};

static const void *prepare_any_unit(text_t name, int option, arena_t *arena, tocsin_error_t *err) {
    (void)option, (void)arena, (void)err;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (dates_is_named(name, units[i].names))
            return &units[i];
    return &no_unit;
}

static const void *prepare_unit(text_t name, int option, arena_t *arena, tocsin_error_t *err) {
    const unit_t *unit = prepare_any_unit(name, option, arena, err);
    if (unit == &no_unit)
        return prepared_refuse(
            err, "the unit is YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND, MILLISECOND or MICROSECOND");
    return unit;
}

bool dates_bind_unit(expr_t *call, arena_t *arena, expr_error_t *err) {
    return prepared_bind(call, 0, prepare_unit, arena, err);
}

// As in Spark, truncating to an unknown unit gives NULL.
bool dates_bind_truncate(expr_t *call, arena_t *arena, expr_error_t *err) {
    return prepared_bind(call, expr_is_call(call, "trunc"), prepare_any_unit, arena, err);
}

// Of a DATE or an INT.
static value_t narrowed(const expr_t *call, int64_t days, eval_t *eval) {
    return days < INT32_MIN || days > INT32_MAX ? dates_overflow(call, eval) : value_integer(days);
}

value_t dates_add_days(const expr_t *call, const value_t *args, eval_t *eval) {
    return narrowed(call, args[0].integer + args[1].integer, eval);
}

value_t dates_subtract(const expr_t *call, const value_t *args, eval_t *eval) {
    return narrowed(call, args[0].integer - args[1].integer, eval);
}

value_t dates_add_months(const expr_t *call, const value_t *args, eval_t *eval) {
    int64_t time = 0;
    if (__builtin_mul_overflow(args[0].integer, DAY, &time) || !calendar_add_months(time, args[1].integer, &time))
        return dates_overflow(call, eval);
    return value_integer(time / DAY);
}

static int64_t months_since_year_zero(civil_t civil) {
    return 12 * (int64_t)civil.year + civil.month - 1;
}

static int64_t time_of_day(civil_t civil) {
    return civil.hour * HOUR + civil.minute * MINUTE + civil.second * SECOND + civil.microsecond;
}

static bool ends_month(civil_t civil) {
    return civil.day == calendar_month_length(civil.year, civil.month);
}

// The fraction is of a month of 31 days, in whole seconds.
value_t dates_months_between(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)eval;
    civil_t end = calendar_split(args[0].integer), start = calendar_split(args[1].integer);
    double months = (double)(months_since_year_zero(end) - months_since_year_zero(start));
    if (end.day == start.day || (ends_month(end) && ends_month(start)))
        return value_real(months);
    const int64_t seconds_per_day = DAY / SECOND;
    int64_t seconds = (end.day - start.day) * seconds_per_day + time_of_day(end) / SECOND - time_of_day(start) / SECOND;
    months += (double)seconds / (double)(31 * seconds_per_day);
    return value_real(call_integer(call, args, 2, true) ? floor(months * 1e8 + 0.5) / 1e8 : months);
}

value_t dates_last_day(const expr_t *call, const value_t *args, eval_t *eval) {
    civil_t civil = calendar_date(args[0].integer);
    return narrowed(call, args[0].integer + calendar_month_length(civil.year, civil.month) - civil.day, eval);
}

value_t dates_next_day(const expr_t *call, const value_t *args, eval_t *eval) {
    static const char *const names[] = {"MO MON MONDAY", "TU TUE TUESDAY",  "WE WED WEDNESDAY", "TH THU THURSDAY",
                                        "FR FRI FRIDAY", "SA SAT SATURDAY", "SU SUN SUNDAY"};
    for (int day = 0; day < 7; day++)
        if (dates_is_named(value_as_text(args[1]), names[day]))
            return narrowed(call, args[0].integer + (day - calendar_weekday(args[0].integer) + 6) % 7 + 1, eval);
    return call_reject(call, args[1], "a day of the week", eval);
}

value_t dates_add_units(const expr_t *call, const value_t *args, eval_t *eval) {
    const unit_t *unit = prepared_get(call, args[0], prepare_unit, eval);
    if (!unit)
        return VALUE_NULL;
    int64_t step = 0, time = 0;
    if (__builtin_mul_overflow(args[1].integer, unit->months ? unit->months : unit->duration, &step) ||
        (unit->months ? !calendar_add_months(args[2].integer, step, &time)
                      : __builtin_add_overflow(args[2].integer, step, &time)))
        return dates_overflow(call, eval);
    return value_integer(time);
}

// A month is whole once the same day and time come round.
static int64_t whole_months(int64_t from, int64_t to) {
    civil_t start = calendar_split(from), end = calendar_split(to);
    int64_t start_day = floor_divide(from, DAY), end_day = floor_divide(to, DAY);
    if (end_day > start_day && time_of_day(end) < time_of_day(start))
        end = calendar_date(end_day - 1);
    else if (end_day < start_day && time_of_day(end) > time_of_day(start))
        end = calendar_date(end_day + 1);
    return (32 * (months_since_year_zero(end) - months_since_year_zero(start)) + end.day - start.day) / 32;
}

value_t dates_count_units(const expr_t *call, const value_t *args, eval_t *eval) {
    const unit_t *unit = prepared_get(call, args[0], prepare_unit, eval);
    if (!unit)
        return VALUE_NULL;
    if (unit->months)
        return value_integer(whole_months(args[1].integer, args[2].integer) / unit->months);
    int64_t elapsed = 0;
    if (__builtin_sub_overflow(args[2].integer, args[1].integer, &elapsed))
        return dates_overflow(call, eval);
    return value_integer(elapsed / unit->duration);
}

static bool is_over_a_day(const unit_t *unit) {
    return unit->months || unit->duration == WEEK;
}

static int64_t first_day(const unit_t *unit, int64_t days) {
    if (!unit->months)
        return days - calendar_weekday(days);
    civil_t civil = calendar_date(days);
    return calendar_days(civil.year, civil.month - (civil.month - 1) % unit->months, 1);
}

value_t dates_truncate_time(const expr_t *call, const value_t *args, eval_t *eval) {
    const unit_t *unit = prepared_get(call, args[0], prepare_any_unit, eval);
    if (unit == &no_unit)
        return VALUE_NULL;
    int64_t length = is_over_a_day(unit) ? DAY : unit->duration, count = floor_divide(args[1].integer, length),
            time = 0;
    if (__builtin_mul_overflow(is_over_a_day(unit) ? first_day(unit, count) : count, length, &time))
        return dates_overflow(call, eval);
    return value_integer(time);
}

value_t dates_truncate_date(const expr_t *call, const value_t *args, eval_t *eval) {
    const unit_t *unit = prepared_get(call, args[1], prepare_any_unit, eval);
    return is_over_a_day(unit) ? narrowed(call, first_day(unit, args[0].integer), eval) : VALUE_NULL;
}
