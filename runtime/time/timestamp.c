#include "runtime/time/timestamp.h"

#include "runtime/text/number.h"
#include "runtime/text/scan.h"
#include "runtime/time/calendar.h"

enum { PLAIN_SIZE = sizeof "2026-03-01T10:00:04" - 1, TIMESTAMP_YEAR_DIGITS = 6, DATE_YEAR_DIGITS = 7 };

static inline int pair_at(const char *at, bool *valid_p) {
    *valid_p &= scan_is_digit(at[0]) && scan_is_digit(at[1]);
    return 10 * (at[0] - '0') + (at[1] - '0');
}

// The date and time of RFC 3339, where each field has a fixed place.
static inline bool scan_plain(text_t *rest, civil_t *civil) {
    const char *at = rest->data;
    if (rest->size < PLAIN_SIZE || at[4] != '-' || at[7] != '-' || at[13] != ':' || at[16] != ':')
        return false;
    bool valid = at[10] == 'T' || at[10] == ' ' || at[10] == 't';
    civil->year = 100 * pair_at(at, &valid);
    civil->year += pair_at(at + 2, &valid);
    civil->month = pair_at(at + 5, &valid);
    civil->day = pair_at(at + 8, &valid);
    civil->hour = pair_at(at + 11, &valid);
    civil->minute = pair_at(at + 14, &valid);
    civil->second = pair_at(at + 17, &valid);
    return valid && scan_take(rest, PLAIN_SIZE).size;
}

// A date may stop after its year or its month, but only where the text ends.
static bool scan_date(text_t *rest, size_t year_digits, civil_t *civil) {
    *civil = (civil_t){.month = 1, .day = 1};
    bool negative = scan_minus(rest);
    if (!scan_digits(rest, 4, year_digits, &civil->year))
        return false;
    if (negative)
        civil->year = -civil->year;
    if (rest->size && !(scan_char(rest, '-') && scan_digits(rest, 1, 2, &civil->month)))
        return false;
    return !rest->size || (scan_char(rest, '-') && scan_digits(rest, 1, 2, &civil->day));
}

static bool scan_separator(text_t *rest) {
    return scan_char(rest, 'T') || scan_char(rest, ' ');
}

// So may a time, after any field.
static bool scan_time(text_t *rest, civil_t *civil) {
    if (rest->size && !(scan_separator(rest) && scan_digits(rest, 1, 2, &civil->hour)))
        return false;
    if (rest->size && !(scan_char(rest, ':') && scan_digits(rest, 1, 2, &civil->minute)))
        return false;
    return !rest->size || (scan_char(rest, ':') && scan_digits(rest, 1, 2, &civil->second));
}

bool timestamp_parse(text_t text, const zone_t *zone, int64_t *time_p) {
    text_t rest = text_trim(text);
    civil_t civil = {0};
    if (!scan_plain(&rest, &civil) && !(scan_date(&rest, TIMESTAMP_YEAR_DIGITS, &civil) && scan_time(&rest, &civil)))
        return false;
    if (scan_char(&rest, '.'))
        civil.microsecond = scan_millionths(scan_while(&rest, scan_is_digit));
    int64_t local = 0;
    if (!calendar_is_valid(&civil) || !calendar_join(&civil, &local))
        return false;
    bool is_utc = rest.size == 1 && (rest.data[0] == 'Z' || rest.data[0] == 'z');
    if (rest.size && !is_utc)
        return zone_named_to_utc(text_trim(rest), local, time_p);
    *time_p = is_utc || !zone ? local : zone_to_utc(zone, local);
    return true;
}

bool date_parse(text_t text, int64_t *days_p) {
    text_t rest = text_trim(text);
    civil_t civil;
    // Spark ignores whatever follows the separator.
    if (!scan_date(&rest, DATE_YEAR_DIGITS, &civil) || (rest.size && !scan_separator(&rest)) ||
        !calendar_is_valid(&civil))
        return false;
    int64_t days = calendar_days(civil.year, civil.month, civil.day);
    if (days != (int32_t)days)
        return false;
    *days_p = days;
    return true;
}

static inline void put_pair(char *at, unsigned number) {
    at[0] = (char)('0' + number / 10);
    at[1] = (char)('0' + number % 10);
}

static inline void write_field(char separator, int number, buffer_t *out) {
    char *at = buffer_reserve(out, 3);
    at[0] = separator;
    put_pair(at + 1, (unsigned)number);
    out->size += 3;
}

static void write_date(const civil_t *civil, buffer_t *out) {
    if (civil->year < 0 || civil->year > 9999)
        buffer_append_char(out, civil->year < 0 ? '-' : '+');
    integer_write_padded(integer_magnitude(civil->year), 4, out);
    write_field('-', civil->month, out);
    write_field('-', civil->day, out);
}

// The fraction loses its trailing zeros `step` at a time.
static void write_time(const civil_t *civil, char separator, size_t step, buffer_t *out) {
    write_field(separator, civil->hour, out);
    write_field(':', civil->minute, out);
    write_field(':', civil->second, out);
    if (!civil->microsecond)
        return;
    buffer_append_char(out, '.');
    integer_write_padded((uint64_t)civil->microsecond, 6, out);
    size_t zeros = 0;
    while (out->data[out->size - 1 - zeros] == '0')
        zeros++;
    out->size -= zeros - zeros % step;
}

__attribute__((flatten)) void timestamp_write_rfc3339(int64_t time, buffer_t *out) {
    civil_t civil = calendar_split(time);
    write_date(&civil, out);
    write_time(&civil, 'T', 3, out);
    buffer_append_char(out, 'Z');
}

void timestamp_write_sql(int64_t time, buffer_t *out) {
    civil_t civil = calendar_split(time);
    write_date(&civil, out);
    write_time(&civil, ' ', 1, out);
}

void date_write(int64_t days, buffer_t *out) {
    civil_t civil = calendar_date(days);
    write_date(&civil, out);
}

void interval_write_duration(int64_t duration, buffer_t *out) {
    uint64_t length = integer_magnitude(duration);
    civil_t civil = calendar_split((int64_t)(length % DAY));
    buffer_append_string(out, duration < 0 ? "INTERVAL '-" : "INTERVAL '");
    integer_write_padded(length / DAY, 1, out);
    write_time(&civil, ' ', 1, out);
    buffer_append_string(out, "' DAY TO SECOND");
}

void interval_write_months(int64_t months, buffer_t *out) {
    buffer_append_string(out, months < 0 ? "INTERVAL '-" : "INTERVAL '");
    integer_write_padded(integer_magnitude(months) / 12, 1, out);
    buffer_append_char(out, '-');
    integer_write_padded(integer_magnitude(months) % 12, 1, out);
    buffer_append_string(out, "' YEAR TO MONTH");
}
