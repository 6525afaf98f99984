// The table of date functions, with those that read the clock or count from 1970.
#include "operators/expr/dates/dates.h"

#include "operators/expr/coerce.h"
#include "operators/expr/groups.h"

#include <math.h>

value_t dates_overflow(const expr_t *call, eval_t *eval) {
    return eval_fail(eval, "%s: the result is out of range", call->function->name);
}

static value_t run_now(const expr_t *call, eval_t *eval) {
    (void)call;
    return value_integer(eval->now);
}

static value_t run_today(const expr_t *call, eval_t *eval) {
    (void)call;
    return value_integer(floor_divide(eval->now, DAY));
}

static value_t run_seconds_now(const expr_t *call, eval_t *eval) {
    (void)call;
    return value_integer(eval->now / SECOND);
}

static value_t run_zone(const expr_t *call, eval_t *eval) {
    (void)call, (void)eval;
    return value_text(TEXT("UTC"));
}

// For a function whose argument, once it is cast, is held as its result is.
static value_t run_first(const expr_t *call, eval_t *eval) {
    return expr_run(call->args[0], eval);
}

static bool bind_days(expr_t *call, arena_t *arena, expr_error_t *err) {
    return coerce_argument(call, 1, &type_int, arena, err);
}

static bool bind_cast(expr_t *call, arena_t *arena, expr_error_t *err) {
    const type_t *from = call->args[0]->type;
    if (from->kind == TYPE_BOOLEAN || (type_is_numeric(from) && call->type->kind == TYPE_DATE))
        call->args[0] = expr_coerce(arena, call->args[0], &type_string);
    const expr_t *args[] = {call->args[0], expr_literal(arena, call->type, VALUE_NULL)};
    call->args[0] = expr_call(arena, call_is_lenient(call) ? "try_cast" : "cast", args, 2, err);
    return call->args[0];
}

static bool bind_interval_type(expr_t *call, arena_t *arena, expr_error_t *err) {
    (void)arena, (void)err;
    call->type = expr_is_call(call, "make_ym_interval") ? &type_months : &type_interval;
    return true;
}

static value_t apply_day(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return value_integer(floor_divide(args[0].integer, DAY));
}

static value_t apply_unix_seconds(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return value_integer(floor_divide(args[0].integer, SECOND));
}

static value_t apply_unix_millis(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return value_integer(floor_divide(args[0].integer, MILLISECOND));
}

// Unlike unix_seconds, it rounds towards zero.
static value_t apply_unix_timestamp(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return value_integer(args[0].integer / SECOND);
}

static value_t scale(const expr_t *call, int64_t count, int64_t unit, eval_t *eval) {
    int64_t time = 0;
    return __builtin_mul_overflow(count, unit, &time) ? dates_overflow(call, eval) : value_integer(time);
}

static value_t apply_from_seconds(const expr_t *call, const value_t *args, eval_t *eval) {
    return scale(call, args[0].integer, SECOND, eval);
}

static value_t apply_from_millis(const expr_t *call, const value_t *args, eval_t *eval) {
    return scale(call, args[0].integer, MILLISECOND, eval);
}

static value_t apply_from_real_seconds(const expr_t *call, const value_t *args, eval_t *eval) {
    if (!isfinite(args[0].real))
        return VALUE_NULL;
    double time = args[0].real * SECOND;
    return fabs(time) < 0x1p63 ? value_integer((int64_t)time) : dates_overflow(call, eval);
}

#define CLOCK .never_fails = true, .is_volatile = true
#define FIELD .apply = dates_field, .bind = dates_bind_field, .never_fails = true
#define AS_IT_IS .run = run_first, .never_fails = true
#define ADD_UNITS "(unit STRING, count BIGINT, ts TIMESTAMP) TIMESTAMP"
#define COUNT_UNITS "(unit STRING, start TIMESTAMP, end TIMESTAMP) BIGINT"
#define MAKE_TIMESTAMP "(year INT, month INT, day INT, hour INT, minute INT, second DOUBLE, zone STRING?) TIMESTAMP"

const function_t date_functions[] = {
    {"current_timestamp", "now localtimestamp", "() TIMESTAMP", "When the record arrived.", .run = run_now, CLOCK},
    {"current_date", "curdate", "() DATE", "The day on which the record arrived, in UTC.", .run = run_today, CLOCK},
    {"current_timezone", NULL, "() STRING", "'UTC', in which every function works.", .run = run_zone,
     .never_fails = true},

    {"year", NULL, "(date DATE) INT", "The year.", FIELD},
    {"quarter", NULL, "(date DATE) INT", "The quarter, from 1 to 4.", FIELD},
    {"month", NULL, "(date DATE) INT", "The month, from 1 to 12.", FIELD},
    {"weekofyear", NULL, "(date DATE) INT", "The ISO week, from 1 to 53.", FIELD},
    {"day", "dayofmonth", "(date DATE) INT", "The day of the month.", FIELD},
    {"dayofweek", NULL, "(date DATE) INT", "From 1 for Sunday to 7 for Saturday.", FIELD},
    {"weekday", NULL, "(date DATE) INT", "From 0 for Monday to 6 for Sunday.", FIELD},
    {"dayofyear", NULL, "(date DATE) INT", "The day of the year, from 1.", FIELD},
    {"hour", NULL, "(ts TIMESTAMP) INT", "The hour, from 0 to 23.", FIELD},
    {"minute", NULL, "(ts TIMESTAMP) INT", "The minute.", FIELD},
    {"second", NULL, "(ts TIMESTAMP) INT", "The whole second.", FIELD},
    {"dayname", NULL, "(date DATE) STRING", "'Mon' to 'Sun'.", .apply = dates_day_name, .never_fails = true},
    {"monthname", NULL, "(date DATE) STRING", "'Jan' to 'Dec'.", .apply = dates_month_name, .never_fails = true},
    {"date_part", "datepart extract", "(field STRING, source ANY) ANY",
     "A field of a time or an interval, such as 'HOUR' or 'DOW'. 'SECOND' has a fraction.", .apply = dates_part,
     .bind = dates_bind_part, .never_fails = true},

    {"date_add", "dateadd", "(date DATE, days INT) DATE", "That many days later.", .apply = dates_add_days,
     .uncast = PARAMETER(1)},
    {"date_add", NULL, "(date DATE, days STRING) DATE", "The same, with the days as text.", .apply = dates_add_days,
     .bind = bind_days, .uncast = PARAMETER(1)},
    {"date_add", NULL, ADD_UNITS, "As timestampadd.", .apply = dates_add_units, .bind = dates_bind_unit},
    {"date_sub", NULL, "(date DATE, days INT) DATE", "That many days earlier.", .apply = dates_subtract,
     .uncast = PARAMETER(1)},
    {"date_sub", NULL, "(date DATE, days STRING) DATE", "The same, with the days as text.", .apply = dates_subtract,
     .bind = bind_days, .uncast = PARAMETER(1)},
    {"datediff", "date_diff", "(end DATE, start DATE) INT", "The days from start to end.", .apply = dates_subtract},
    {"datediff", NULL, COUNT_UNITS, "As timestampdiff.", .apply = dates_count_units, .bind = dates_bind_unit},
    {"add_months", NULL, "(date DATE, months INT) DATE", "That many months later, or the last day of a shorter month.",
     .apply = dates_add_months},
    {"months_between", NULL, "(end TIMESTAMP, start TIMESTAMP, round BOOLEAN?) DOUBLE",
     "The months from start to end, with a fraction of 31 days, by default to 8 decimals.",
     .apply = dates_months_between, .never_fails = true},
    {"last_day", NULL, "(date DATE) DATE", "The last day of the month.", .apply = dates_last_day},
    {"next_day", NULL, "(date DATE, day_of_week STRING) DATE", "The first later date that is a 'MON', say.",
     .apply = dates_next_day},
    {"timestampadd", NULL, ADD_UNITS, "Adds a count of a unit from MICROSECOND to YEAR.", .apply = dates_add_units,
     .bind = dates_bind_unit},
    {"timestampdiff", "timediff", COUNT_UNITS, "The whole units from start to end.", .apply = dates_count_units,
     .bind = dates_bind_unit},
    {"date_trunc", NULL, "(unit STRING, ts TIMESTAMP) TIMESTAMP",
     "The start of the unit, from 'MICROSECOND' to 'YEAR'; NULL for an unknown one. A week starts on Monday.",
     .apply = dates_truncate_time, .bind = dates_bind_truncate},
    {"trunc", NULL, "(date DATE, unit STRING) DATE",
     "The first day of the 'WEEK', 'MONTH', 'QUARTER' or 'YEAR'; NULL for another unit.", .apply = dates_truncate_date,
     .bind = dates_bind_truncate},

    {"unix_seconds", NULL, "(ts TIMESTAMP) BIGINT", "Seconds since 1970, rounded down.", .apply = apply_unix_seconds,
     .never_fails = true, .uncast = PARAMETER(0)},
    {"unix_millis", NULL, "(ts TIMESTAMP) BIGINT", "Milliseconds since 1970, rounded down.", .apply = apply_unix_millis,
     .never_fails = true, .uncast = PARAMETER(0)},
    {"unix_micros", NULL, "(ts TIMESTAMP) BIGINT", "Microseconds since 1970.", AS_IT_IS, .uncast = PARAMETER(0)},
    {"unix_date", NULL, "(date DATE) INT", "Days since 1970.", AS_IT_IS, .uncast = PARAMETER(0)},
    {"unix_timestamp", "to_unix_timestamp", "(str STRING, pattern STRING?) BIGINT",
     "Seconds since 1970 of a text, by default like '2026-03-01 10:00:04'.", .apply = dates_parse_seconds,
     .bind = dates_bind_parse, .uncast = PARAMETER(0)},
    {"unix_timestamp", NULL, "(ts TIMESTAMP, ignored STRING?) BIGINT", "Seconds since 1970.",
     .apply = apply_unix_timestamp, .never_fails = true},
    {"unix_timestamp", NULL, "() BIGINT", "Seconds since 1970 when the record arrived.", .run = run_seconds_now, CLOCK},
    {"timestamp_seconds", NULL, "(seconds DOUBLE) TIMESTAMP",
     "The time that many seconds after 1970 began, with the fraction.", .apply = apply_from_real_seconds,
     .uncast = PARAMETER(0)},
    {"timestamp_seconds", NULL, "(seconds BIGINT) TIMESTAMP", "The time that many seconds after 1970 began.",
     .apply = apply_from_seconds, .uncast = PARAMETER(0)},
    {"timestamp_millis", NULL, "(milliseconds BIGINT) TIMESTAMP", "The time that many milliseconds after 1970 began.",
     .apply = apply_from_millis, .uncast = PARAMETER(0)},
    {"timestamp_micros", NULL, "(microseconds BIGINT) TIMESTAMP", "The time that many microseconds after 1970 began.",
     AS_IT_IS, .uncast = PARAMETER(0)},
    {"date_from_unix_date", NULL, "(days INT) DATE", "The date that many days after 1970 began.", AS_IT_IS},

    {"date_format", "to_char to_varchar", "(ts TIMESTAMP, pattern STRING) STRING",
     "Written by a pattern such as 'yyyy-MM-dd HH:mm'.", .apply = dates_format, .bind = dates_bind_format},
    {"from_unixtime", NULL, "(seconds BIGINT, pattern STRING?) STRING",
     "Seconds since 1970 as text, by default like '2026-03-01 10:00:04'.", .apply = dates_from_unixtime,
     .bind = dates_bind_format},
    {"to_timestamp", "to_timestamp_ltz to_timestamp_ntz", "(value ANY) TIMESTAMP", "Casts to TIMESTAMP.",
     .bind = bind_cast, AS_IT_IS},
    {"to_timestamp", NULL, "(str STRING, pattern STRING) TIMESTAMP",
     "Read by a pattern. Text that does not fit fails the row.", .apply = dates_parse_timestamp,
     .bind = dates_bind_parse},
    {"to_timestamp", NULL, "(ts TIMESTAMP, ignored STRING) TIMESTAMP", "The time as it is.", AS_IT_IS},
    {"try_to_timestamp", NULL, "(value ANY) TIMESTAMP", "Casts to TIMESTAMP, or gives NULL.", .bind = bind_cast,
     AS_IT_IS},
    {"try_to_timestamp", NULL, "(str STRING, pattern STRING) TIMESTAMP", "Read by a pattern, or NULL.",
     .apply = dates_parse_timestamp, .bind = dates_bind_parse},
    {"try_to_timestamp", NULL, "(ts TIMESTAMP, ignored STRING) TIMESTAMP", "The time as it is.", AS_IT_IS},
    {"to_date", NULL, "(value ANY) DATE", "Casts to DATE.", .bind = bind_cast, AS_IT_IS},
    {"to_date", NULL, "(str STRING, pattern STRING) DATE", "Read by a pattern. Text that does not fit fails the row.",
     .apply = dates_parse_date, .bind = dates_bind_parse},
    {"to_date", NULL, "(ts TIMESTAMP, ignored STRING) DATE", "The day of the time.", .apply = apply_day},
    {"try_to_date", NULL, "(value ANY) DATE", "Casts to DATE, or gives NULL.", .bind = bind_cast, AS_IT_IS},
    {"try_to_date", NULL, "(str STRING, pattern STRING) DATE", "Read by a pattern, or NULL.", .apply = dates_parse_date,
     .bind = dates_bind_parse},
    {"try_to_date", NULL, "(ts TIMESTAMP, ignored STRING) DATE", "The day of the time.", .apply = apply_day},

    {"from_utc_timestamp", NULL, "(ts TIMESTAMP, zone STRING) TIMESTAMP",
     "What a clock in the zone shows at that time.", .apply = dates_from_utc, .bind = dates_bind_zone},
    {"to_utc_timestamp", NULL, "(ts TIMESTAMP, zone STRING) TIMESTAMP",
     "The time at which a clock in the zone shows ts.", .apply = dates_to_utc, .bind = dates_bind_zone},
    {"convert_timezone", NULL, "(from_zone STRING, to_zone STRING, ts TIMESTAMP) TIMESTAMP",
     "What a clock in to_zone shows when one in from_zone shows ts.", .apply = dates_convert_zone,
     .bind = dates_bind_zone},
    {"convert_timezone", NULL, "(to_zone STRING, ts TIMESTAMP) TIMESTAMP", "The same from UTC.",
     .apply = dates_convert_zone, .bind = dates_bind_zone},

    {"make_date", NULL, "(year INT, month INT, day INT) DATE", "A date. One that does not exist fails the row.",
     .apply = dates_make_date},
    {"make_timestamp", "make_timestamp_ltz make_timestamp_ntz", MAKE_TIMESTAMP,
     "A time. One that does not exist fails the row.", .apply = dates_make_timestamp, .bind = dates_bind_zone},
    {"try_make_timestamp", NULL, MAKE_TIMESTAMP, "As make_timestamp, or NULL.", .apply = dates_make_timestamp,
     .bind = dates_bind_zone},
    {"make_dt_interval", NULL, "(days INT?, hours INT?, minutes INT?, seconds DOUBLE?) ANY",
     "An interval of days and time.", .apply = dates_make_duration, .bind = bind_interval_type},
    {"make_ym_interval", NULL, "(years INT?, months INT?) ANY", "An interval of years and months.",
     .apply = dates_make_months, .bind = bind_interval_type},
    {"make_interval", NULL,
     "(years INT?, months INT?, weeks INT?, days INT?, hours INT?, minutes INT?, seconds DOUBLE?) ANY",
     "An interval. Either the first two, or all the rest, must be a literal 0.", .apply = dates_make_interval,
     .bind = dates_bind_interval},
    {0},
};
