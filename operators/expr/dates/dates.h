// The code of the date functions, by the file that holds it. Their table is in dates.c.
#pragma once

#include "operators/expr/strings/kit.h"
#include "runtime/time/calendar.h"

// Fails the row. Returns NULL.
value_t dates_overflow(const expr_t *call, eval_t *eval);

// fields.c
// Whether the name, in any case, is among those separated by spaces.
bool dates_is_named(text_t name, const char *names);
function_apply_t dates_field, dates_part, dates_day_name, dates_month_name;
function_bind_t dates_bind_field, dates_bind_part;

// stepping.c
function_apply_t dates_add_days, dates_subtract, dates_add_months, dates_months_between, dates_last_day, dates_next_day,
    dates_add_units, dates_count_units, dates_truncate_time, dates_truncate_date;
function_bind_t dates_bind_unit, dates_bind_truncate;

// making.c
function_apply_t dates_make_date, dates_make_timestamp, dates_make_duration, dates_make_months, dates_make_interval;
function_bind_t dates_bind_interval;

// spelling.c
function_apply_t dates_format, dates_from_unixtime, dates_parse_timestamp, dates_parse_date, dates_parse_seconds;
function_bind_t dates_bind_format, dates_bind_parse;

// zones.c
function_apply_t dates_from_utc, dates_to_utc, dates_convert_zone;
function_bind_t dates_bind_zone;
// From the local time in the zone that the STRING names. It fails the row if there is no such zone.
value_t dates_local_to_utc(const expr_t *call, int64_t local, value_t zone, eval_t *eval);
