// The fields of dates, times and intervals.
#include "operators/expr/coerce.h"
#include "operators/expr/dates/dates.h"
#include "runtime/memory.h"

static int64_t year_of(int64_t days) {
    return calendar_date(days).year;
}

static int64_t month_of(int64_t days) {
    return calendar_date(days).month;
}

static int64_t quarter_of(int64_t days) {
    return (month_of(days) + 2) / 3;
}

static int64_t day_of(int64_t days) {
    return calendar_date(days).day;
}

static int64_t day_of_year(int64_t days) {
    return days - calendar_days(calendar_date(days).year, 1, 1) + 1;
}

static int64_t days_since_monday(int64_t days) {
    return calendar_weekday(days);
}

static int64_t day_of_iso_week(int64_t days) {
    return calendar_weekday(days) + 1;
}

static int64_t day_of_week(int64_t days) {
    return day_of_iso_week(days) % 7 + 1;
}

// A week belongs to the year of its Thursday.
static int64_t thursday_of(int64_t days) {
    return days - calendar_weekday(days) + 3;
}

static int64_t week_of(int64_t days) {
    return (day_of_year(thursday_of(days)) + 6) / 7;
}

static int64_t year_of_week(int64_t days) {
    return year_of(thursday_of(days));
}

static int64_t since_last(int64_t time, int64_t unit) {
    return (time % unit + unit) % unit;
}

static int64_t hour_of(int64_t time) {
    return since_last(time, DAY) / HOUR;
}

static int64_t minute_of(int64_t time) {
    return since_last(time, HOUR) / MINUTE;
}

static int64_t microseconds_of(int64_t time) {
    return since_last(time, MINUTE);
}

static int64_t second_of(int64_t time) {
    return microseconds_of(time) / SECOND;
}

static int64_t interval_days(int64_t duration) {
    return duration / DAY;
}

static int64_t interval_hours(int64_t duration) {
    return duration % DAY / HOUR;
}

static int64_t interval_minutes(int64_t duration) {
    return duration % HOUR / MINUTE;
}

static int64_t interval_microseconds(int64_t duration) {
    return duration % MINUTE;
}

static int64_t interval_years(int64_t months) {
    return months / 12;
}

static int64_t interval_months(int64_t months) {
    return months % 12;
}

typedef struct {
    const char *function; // Its own, or NULL.
    const char *names;    // In date_part, separated by spaces.
    const type_t *source;
    int64_t (*read)(int64_t value);
    bool in_microseconds; // To be given as seconds with a fraction.
} date_field_t;

#define YEARS "YEAR Y YEARS YR YRS"
#define MONTHS "MONTH MON MONS MONTHS"
#define DAYS "DAY D DAYS"
#define HOURS "HOUR H HOURS HR HRS"
#define MINUTES "MINUTE M MIN MINS MINUTES"
#define SECONDS "SECOND S SEC SECONDS SECS"

static const date_field_t fields[] = {
    {"year", YEARS, &type_date, year_of, false},
    {NULL, "YEAROFWEEK", &type_date, year_of_week, false},
    {"quarter", "QUARTER QTR", &type_date, quarter_of, false},
    {"month", MONTHS, &type_date, month_of, false},
    {"weekofyear", "WEEK W WEEKS", &type_date, week_of, false},
    {"day", DAYS, &type_date, day_of, false},
    {"dayofweek", "DAYOFWEEK DOW", &type_date, day_of_week, false},
    {NULL, "DAYOFWEEK_ISO DOW_ISO", &type_date, day_of_iso_week, false},
    {"weekday", "", &type_date, days_since_monday, false},
    {"dayofyear", "DOY", &type_date, day_of_year, false},
    {"hour", HOURS, &type_timestamp, hour_of, false},
    {"minute", MINUTES, &type_timestamp, minute_of, false},
    {"second", "", &type_timestamp, second_of, false},
    {NULL, SECONDS, &type_timestamp, microseconds_of, true},
    {NULL, DAYS, &type_interval, interval_days, false},
    {NULL, HOURS, &type_interval, interval_hours, false},
    {NULL, MINUTES, &type_interval, interval_minutes, false},
    {NULL, SECONDS, &type_interval, interval_microseconds, true},
    {NULL, YEARS, &type_months, interval_years, false},
    {NULL, MONTHS, &type_months, interval_months, false},
};

bool dates_is_named(text_t name, const char *names) {
    for (const char *at = names; *at; at += strspn(at, " ")) {
        size_t size = strcspn(at, " ");
        if (size == name.size && strncasecmp(at, name.data, size) == 0)
            return true;
        at += size;
    }
    return false;
}

bool dates_bind_field(expr_t *call, arena_t *arena, expr_error_t *err) {
    (void)arena, (void)err;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (fields[i].function && expr_is_call(call, fields[i].function))
            call->data = &fields[i];
    return true;
}

value_t dates_field(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)eval;
    const date_field_t *field = call->data;
    return value_integer(field->read(args[0].integer));
}

static bool is_interval(const type_t *type) {
    return type->kind == TYPE_INTERVAL || type->kind == TYPE_MONTHS;
}

bool dates_bind_part(expr_t *call, arena_t *arena, expr_error_t *err) {
    if (call->args[0]->kind != EXPR_LITERAL)
        return expr_refuse(err, 0, "the field to extract must be a literal");
    call->type = &type_double;
    if (call->args[0]->literal.null)
        return true;
    text_t name = value_as_text(call->args[0]->literal);
    const type_t *source = call->args[1]->type;
    for (const date_field_t *field = fields; field < fields + COUNT_OF(fields); field++) {
        bool applies = is_interval(source) ? field->source->kind == source->kind : !is_interval(field->source);
        if (applies && dates_is_named(name, field->names)) {
            call->data = field;
            call->type = field->in_microseconds ? &type_double : &type_int;
            return coerce_argument(call, 1, field->source, arena, err);
        }
    }
    const char *known = source->kind == TYPE_MONTHS ? "YEAR or MONTH"
                        : source->kind == TYPE_INTERVAL
                            ? "DAY, HOUR, MINUTE or SECOND"
                            : "YEAR, YEAROFWEEK, QUARTER, MONTH, WEEK, DAY, DOW, DOW_ISO, DOY, HOUR, MINUTE or SECOND";
    return expr_refuse(err, 0, "%s has no field '%.*s'; try %s", type_name(source, arena), TEXT_ARGS(name), known);
}

value_t dates_part(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)eval;
    const date_field_t *field = call->data;
    int64_t part = field->read(args[1].integer);
    return field->in_microseconds ? value_real((double)part / SECOND) : value_integer(part);
}

value_t dates_day_name(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return value_text((text_t){&"MonTueWedThuFriSatSun"[3 * calendar_weekday(args[0].integer)], 3});
}

value_t dates_month_name(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return value_text((text_t){&"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * (month_of(args[0].integer) - 1)], 3});
}
