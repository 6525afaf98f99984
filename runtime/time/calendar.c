#include "runtime/time/calendar.h"

// The arithmetic counts years from March, so that a leap day is the last of its year, in eras of 400 years.
enum { DAYS_PER_ERA = 146097, DAYS_FROM_YEAR_ZERO_TO_EPOCH = 719468, LAST_YEAR = 300000 };

static int64_t floor_modulo(int64_t dividend, int64_t divisor) {
    int64_t remainder = dividend % divisor;
    return remainder < 0 ? remainder + divisor : remainder;
}

static unsigned days_before_year(unsigned year_of_era) {
    return 365 * year_of_era + year_of_era / 4 - year_of_era / 100;
}

static unsigned days_before_month(unsigned months_since_march) {
    return (153 * months_since_march + 2) / 5;
}

int64_t calendar_days(int year, int month, int day) {
    int64_t march_year = (int64_t)year - (month <= 2);
    int64_t era = floor_divide(march_year, 400);
    unsigned days = days_before_year((unsigned)(march_year - 400 * era)) +
                    days_before_month((unsigned)(month > 2 ? month - 3 : month + 9));
    return era * DAYS_PER_ERA + days + day - 1 - DAYS_FROM_YEAR_ZERO_TO_EPOCH;
}

civil_t calendar_date(int64_t days) {
    days += DAYS_FROM_YEAR_ZERO_TO_EPOCH;
    int64_t era = floor_divide(days, DAYS_PER_ERA);
    unsigned day = (unsigned)(days - era * DAYS_PER_ERA);
    unsigned year = (day - day / 1460 + day / 36524 - day / (DAYS_PER_ERA - 1)) / 365;
    day -= days_before_year(year);
    unsigned month = (5 * day + 2) / 153;
    return (civil_t){.year = (int)(400 * era + year + (month >= 10)),
                     .month = (int)(month < 10 ? month + 3 : month - 9),
                     .day = (int)(day - days_before_month(month) + 1)};
}

civil_t calendar_split(int64_t time) {
    civil_t civil = calendar_date(floor_divide(time, DAY));
    int64_t of_day = floor_modulo(time, DAY);
    int seconds = (int)(of_day / SECOND);
    civil.hour = seconds / 3600;
    civil.minute = seconds / 60 % 60;
    civil.second = seconds % 60;
    civil.microsecond = (int)(of_day % SECOND);
    return civil;
}

int calendar_month_length(int year, int month) {
    if (month == 2)
        return 28 + (year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
    return month == 4 || month == 6 || month == 9 || month == 11 ? 30 : 31;
}

bool calendar_is_valid(const civil_t *civil) {
    return civil->month >= 1 && civil->month <= 12 && civil->day >= 1 &&
           civil->day <= calendar_month_length(civil->year, civil->month) && (unsigned)civil->hour < 24 &&
           (unsigned)civil->minute < 60 && (unsigned)civil->second < 60 && (unsigned)civil->microsecond < SECOND;
}

bool calendar_join(const civil_t *civil, int64_t *time_p) {
    int64_t of_day = civil->hour * HOUR + civil->minute * MINUTE + civil->second * SECOND + civil->microsecond;
    __int128 time = (__int128)calendar_days(civil->year, civil->month, civil->day) * DAY + of_day;
    if (time != (int64_t)time)
        return false;
    *time_p = (int64_t)time;
    return true;
}

int calendar_weekday(int64_t days) {
    return (int)((floor_modulo(days, 7) + 3) % 7);
}

bool calendar_add_months(int64_t time, int64_t months, int64_t *time_p) {
    if (months > 24 * LAST_YEAR || months < -24 * LAST_YEAR)
        return false;
    civil_t civil = calendar_split(time);
    months += 12 * civil.year + civil.month - 1;
    civil.year = (int)floor_divide(months, 12);
    civil.month = (int)floor_modulo(months, 12) + 1;
    civil.day = (int)time_min(civil.day, calendar_month_length(civil.year, civil.month));
    return calendar_join(&civil, time_p);
}
