// Reads text with a compiled pattern. As in Spark, case is ignored, and fields must be in range and agree.
#include "runtime/memory.h"
#include "runtime/text/scan.h"
#include "runtime/time/pattern_steps.h"

typedef enum {
    FIELD_ERA,
    FIELD_YEAR,
    FIELD_MONTH,
    FIELD_DAY,
    FIELD_DAY_OF_YEAR,
    FIELD_AFTERNOON,
    FIELD_HOUR_OF_HALF,
    FIELD_HOUR,
    FIELD_MINUTE,
    FIELD_SECOND,
    FIELD_MICROSECOND,
    FIELD_OFFSET, // In seconds.
    FIELD_COUNT,
} time_field_t;

enum { MAX_YEAR_DIGITS = 6, MAX_OFFSET = 18 * 3600 };

// An optional section that does not match is undone by copying this back.
typedef struct {
    text_t rest;
    text_t zone_name;
    unsigned seen;
    int values[FIELD_COUNT];
} reading_t;

// What logs print for a zone. Each says whether daylight saving applies, so it is a fixed offset.
static const struct {
    const char *name;
    int minutes;
} zone_names[] =
    {
        {"EST", -300}, {"EDT", -240},  {"CST", -360},  {"CDT", -300}, {"MST", -420}, {"MDT", -360}, {"PST", -480},
        {"PDT", -420}, {"AKST", -540}, {"AKDT", -480}, {"AST", -240}, {"ADT", -180}, {"NST", -210}, {"NDT", -150},
        {"WET", 0},    {"WEST", 60},   {"BST", 60},    {"CET", 60},   {"CEST", 120}, {"EET", 120},  {"EEST", 180},
        {"MSK", 180},  {"SAST", 120},  {"HKT", 480},   {"SGT", 480},  {"KST", 540},  {"AWST", 480}, {"ACST", 570},
        {"ACDT", 630}, {"AEST", 600},  {"AEDT", 660},  {"NZST", 720}, {"NZDT", 780},
},
  long_zone_names[] = {
      {"Coordinated Universal Time", 0},     {"Greenwich Mean Time", 0},
      {"British Summer Time", 60},           {"Central European Standard Time", 60},
      {"Central European Summer Time", 120}, {"Eastern Standard Time", -300},
      {"Eastern Daylight Time", -240},       {"Central Standard Time", -360},
      {"Central Daylight Time", -300},       {"Mountain Standard Time", -420},
      {"Mountain Daylight Time", -360},      {"Pacific Standard Time", -480},
      {"Pacific Daylight Time", -420},       {"India Standard Time", 330},
      {"China Standard Time", 480},          {"Japan Standard Time", 540},
};

static bool has(const reading_t *self, time_field_t field) {
    return self->seen >> field & 1;
}

static int value_or(const reading_t *self, time_field_t field, int fallback) {
    return has(self, field) ? self->values[field] : fallback;
}

// False if the field was read already with another value.
static bool set(reading_t *self, time_field_t field, int value) {
    if (value_or(self, field, value) != value)
        return false;
    self->seen |= 1U << field;
    self->values[field] = value;
    return true;
}

static bool is_fixed_number(const pattern_step_t *step) {
    return (step->count == 2 && strchr("yMdhKkHms", step->letter)) || (step->letter == 'D' && step->count == 3) ||
           (step->letter == 'y' && step->count == 4);
}

// A field of varying width leaves enough digits for the fixed ones that touch it, so "Hmm" reads "930".
static size_t digits_available(text_t rest, const pattern_step_t *step, const pattern_step_t *end) {
    size_t available = scan_while(&rest, scan_is_digit).size;
    for (step++; step < end && is_fixed_number(step); step++)
        available -= available < step->count ? available : step->count;
    return available;
}

static bool read_digits(reading_t *self, const pattern_step_t *step, const pattern_step_t *end, size_t most,
                        int *number_p) {
    if (step->count < most) {
        size_t available = digits_available(self->rest, step, end);
        most = available < most ? available : most;
    }
    return scan_digits(&self->rest, step->count, most, number_p);
}

static bool read_year(reading_t *self, const pattern_step_t *step, const pattern_step_t *end) {
    int year = 0;
    if (step->count == 2)
        return scan_digits(&self->rest, 2, 2, &year) && set(self, FIELD_YEAR, 2000 + year);
    bool negative = scan_char(&self->rest, '-');
    // A year that overflows a field of four or more has a sign.
    bool may_overflow = negative || step->count < 4 || scan_char(&self->rest, '+');
    return read_digits(self, step, end, may_overflow ? MAX_YEAR_DIGITS : step->count, &year) &&
           set(self, FIELD_YEAR, negative ? -year : year);
}

static bool read_number(reading_t *self, const pattern_step_t *step, const pattern_step_t *end) {
    int number = 0;
    if (!read_digits(self, step, end, step->letter == 'D' ? 3 : 2, &number))
        return false;
    switch (step->letter) {
    case 'D':
        return set(self, FIELD_DAY_OF_YEAR, number);
    case 'M':
        return set(self, FIELD_MONTH, number);
    case 'd':
        return set(self, FIELD_DAY, number);
    case 'h':
        return number >= 1 && number <= 12 && set(self, FIELD_HOUR_OF_HALF, number % 12);
    case 'K':
        return number < 12 && set(self, FIELD_HOUR_OF_HALF, number);
    case 'k':
        return number >= 1 && number <= 24 && set(self, FIELD_HOUR, number % 24);
    case 'H':
        return set(self, FIELD_HOUR, number);
    default:
        return set(self, step->letter == 'm' ? FIELD_MINUTE : FIELD_SECOND, number);
    }
}

static bool read_name(reading_t *self, const pattern_step_t *step, time_field_t field) {
    bool is_month = field == FIELD_MONTH;
    for (int value = 0; value < (is_month ? 12 : 2); value++)
        if (scan_prefix(&self->rest, pattern_step_name(step, value)))
            return set(self, field, value + is_month);
    return false;
}

static bool pass_weekday(reading_t *self, const pattern_step_t *step) {
    for (int value = 0; value < 7; value++)
        if (scan_prefix(&self->rest, pattern_step_name(step, value)))
            return true;
    return false;
}

static bool read_fraction(reading_t *self, size_t most) {
    text_t digits = {self->rest.data, self->rest.size < most ? self->rest.size : most};
    digits = scan_while(&digits, scan_is_digit);
    scan_take(&self->rest, digits.size);
    return digits.size && set(self, FIELD_MICROSECOND, scan_millionths(digits));
}

// Takes the minutes or seconds of an offset, if they are there.
static bool scan_sixtieths(text_t *rest, bool has_colon, int *number_p) {
    text_t ahead = *rest;
    if ((has_colon && !scan_char(&ahead, ':')) || !scan_digits(&ahead, 2, 2, number_p))
        return false;
    *rest = ahead;
    return true;
}

static bool read_offset(reading_t *self, const pattern_step_t *step) {
    text_t *rest = &self->rest;
    bool is_localized = step->letter == 'O';
    if (is_localized && !scan_prefix(rest, TEXT("GMT")))
        return false;
    bool negative = scan_char(rest, '-');
    if (!negative && !scan_char(rest, '+'))
        return (is_localized || (step->letter == 'X' && scan_prefix(rest, TEXT("Z")))) && set(self, FIELD_OFFSET, 0);
    bool has_colons = is_localized || step->count == 3 || step->count == 5;
    int hours = 0, minutes = 0, seconds = 0;
    if (!scan_digits(rest, is_localized && step->count == 1 ? 1 : 2, 2, &hours))
        return false;
    if (!scan_sixtieths(rest, has_colons, &minutes) && step->count > 1)
        return false;
    if (is_localized || step->count > 3)
        scan_sixtieths(rest, has_colons, &seconds);
    int size = 3600 * hours + 60 * minutes + seconds;
    return minutes < 60 && seconds < 60 && size <= MAX_OFFSET && set(self, FIELD_OFFSET, negative ? -size : size);
}

static bool is_zone_byte(char byte) {
    return scan_is_letter(byte) || scan_is_digit(byte) || (byte && strchr("/_+-:", byte));
}

static bool read_zone(reading_t *self, const pattern_step_t *step) {
    for (size_t i = 0; step->count == 4 && i < COUNT_OF(long_zone_names); i++)
        if (scan_prefix(&self->rest, text_of(long_zone_names[i].name)))
            return set(self, FIELD_OFFSET, 60 * long_zone_names[i].minutes);
    text_t ahead = self->rest;
    size_t size = scan_while(&ahead, is_zone_byte).size;
    // Punctuation at the end belongs to what follows.
    while (size && !scan_is_letter(self->rest.data[size - 1]) && !scan_is_digit(self->rest.data[size - 1]))
        size--;
    text_t name = scan_take(&self->rest, size);
    for (size_t i = 0; step->letter == 'z' && i < COUNT_OF(zone_names); i++)
        if (text_is(name, zone_names[i].name))
            return set(self, FIELD_OFFSET, 60 * zone_names[i].minutes);
    self->zone_name = name;
    int64_t unused = 0;
    return zone_named_to_utc(name, 0, &unused);
}

static bool read_step(reading_t *self, const pattern_step_t *step, const pattern_step_t *end) {
    switch (step->letter) {
    case STEP_LITERAL:
        return (step->literal.size == 1 && scan_char(&self->rest, step->literal.data[0])) ||
               scan_prefix(&self->rest, step->literal);
    case 'G':
        return read_name(self, step, FIELD_ERA);
    case 'a':
        return read_name(self, step, FIELD_AFTERNOON);
    case 'E':
        return pass_weekday(self, step);
    case 'y':
        return read_year(self, step, end);
    case 'M':
        return step->count > 2 ? read_name(self, step, FIELD_MONTH) : read_number(self, step, end);
    case 'S':
        return read_fraction(self, step->count);
    case 'V':
    case 'z':
        return read_zone(self, step);
    case 'O':
    case 'X':
    case 'x':
        return read_offset(self, step);
    default:
        return read_number(self, step, end);
    }
}

static bool read_steps(reading_t *self, const pattern_step_t *step, const pattern_step_t *end) {
    for (; step < end; step++) {
        if (step->letter == STEP_OPTIONAL) {
            reading_t before = *self;
            if (!read_steps(self, step + 1, step + 1 + step->count))
                *self = before;
            step += step->count;
        } else if (!read_step(self, step, end)) {
            return false;
        }
    }
    return true;
}

static bool resolve_date(reading_t *self, int year, civil_t *civil) {
    civil->year = value_or(self, FIELD_YEAR, year);
    if (has(self, FIELD_ERA) && has(self, FIELD_YEAR)) {
        if (civil->year < 1)
            return false;
        civil->year = self->values[FIELD_ERA] ? civil->year : 1 - civil->year;
    }
    if (has(self, FIELD_DAY_OF_YEAR)) {
        civil_t date = calendar_date(calendar_days(civil->year, 1, self->values[FIELD_DAY_OF_YEAR]));
        if (date.year != civil->year || !set(self, FIELD_MONTH, date.month) || !set(self, FIELD_DAY, date.day))
            return false;
    }
    civil->month = value_or(self, FIELD_MONTH, 1);
    civil->day = value_or(self, FIELD_DAY, 1);
    return true;
}

static bool resolve_time(reading_t *self, civil_t *civil) {
    int by_halves = 12 * value_or(self, FIELD_AFTERNOON, 0) + value_or(self, FIELD_HOUR_OF_HALF, 0);
    civil->hour = value_or(self, FIELD_HOUR, by_halves);
    civil->minute = value_or(self, FIELD_MINUTE, 0);
    civil->second = value_or(self, FIELD_SECOND, 0);
    civil->microsecond = value_or(self, FIELD_MICROSECOND, 0);
    return set(self, FIELD_AFTERNOON, civil->hour / 12) && set(self, FIELD_HOUR_OF_HALF, civil->hour % 12);
}

bool time_pattern_parse(const time_pattern_t *self, text_t text, const zone_t *zone, int year, int64_t *time_p) {
    reading_t reading = {.rest = text};
    civil_t civil = {0};
    int64_t local = 0;
    if (!read_steps(&reading, self->steps, self->steps + self->step_count) || reading.rest.size ||
        !resolve_date(&reading, year, &civil) || !resolve_time(&reading, &civil) || !calendar_is_valid(&civil) ||
        !calendar_join(&civil, &local))
        return false;
    if (has(&reading, FIELD_OFFSET))
        return !__builtin_sub_overflow(local, reading.values[FIELD_OFFSET] * SECOND, time_p);
    if (reading.zone_name.size)
        return zone_named_to_utc(reading.zone_name, local, time_p);
    *time_p = zone_to_utc(zone, local);
    return true;
}
