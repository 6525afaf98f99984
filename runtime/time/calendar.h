// The proleptic Gregorian calendar.
#pragma once

#include "runtime/time/clock.h"

#include <stdbool.h>

typedef struct {
    int year;
    int month; // From 1.
    int day;   // From 1.
    int hour, minute, second, microsecond;
} civil_t;

civil_t calendar_split(int64_t time);
// Midnight of the day that is `days` after the start of 1970.
civil_t calendar_date(int64_t days);
// Whether each field is in range for its month and year.
bool calendar_is_valid(const civil_t *civil);
// False if the result does not fit.
bool calendar_join(const civil_t *civil, int64_t *time_p);
int64_t calendar_days(int year, int month, int day);
int calendar_month_length(int year, int month);
// Monday is 0.
int calendar_weekday(int64_t days);
// Keeps the day of the month, or takes the last day of a shorter one. False if the result does not fit.
bool calendar_add_months(int64_t time, int64_t months, int64_t *time_p);
