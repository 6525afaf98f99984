#include "runtime/time/zone_rules.h"

#include "runtime/text/scan.h"
#include "runtime/time/calendar.h"

enum { HOUR_SECONDS = 3600, DAY_SECONDS = 86400, MAX_OFFSET = 26 * HOUR_SECONDS, MAX_RULE_HOURS = 167 };
enum { HEADER_SIZE = 44, COUNTS_AT = 20, TYPE_SIZE = 6 };

static bool is_in_brackets(char byte) {
    return byte != '>';
}

static bool scan_abbreviation(text_t *rest) {
    if (scan_char(rest, '<'))
        return scan_while(rest, is_in_brackets).size && scan_char(rest, '>');
    return scan_while(rest, scan_is_letter).size >= 3;
}

static bool scan_clock(text_t *rest, int most_hours, int *seconds_p) {
    bool negative = scan_minus(rest);
    int hours = 0, minutes = 0, seconds = 0;
    if (!scan_digits(rest, 1, 3, &hours) || (scan_char(rest, ':') && !scan_digits(rest, 1, 2, &minutes)) ||
        (scan_char(rest, ':') && !scan_digits(rest, 1, 2, &seconds)))
        return false;
    *seconds_p = (negative ? -1 : 1) * (hours * HOUR_SECONDS + minutes * 60 + seconds);
    return hours <= most_hours && minutes < 60 && seconds < 60;
}

// POSIX counts westwards.
static bool scan_offset(text_t *rest, int *offset_p) {
    int west = 0;
    bool ok = scan_clock(rest, 24, &west);
    *offset_p = -west;
    return ok;
}

static bool scan_within(text_t *rest, int lowest, int highest, int *number_p) {
    return scan_digits(rest, 1, 3, number_p) && *number_p >= lowest && *number_p <= highest;
}

static bool scan_change(text_t *rest, zone_change_t *change) {
    *change = (zone_change_t){.time = 2 * HOUR_SECONDS};
    bool ok = scan_char(rest, ',');
    if (scan_char(rest, 'M')) {
        change->kind = CHANGE_WEEKDAY;
        ok = ok && scan_within(rest, 1, 12, &change->month) && scan_char(rest, '.') &&
             scan_within(rest, 1, 5, &change->week) && scan_char(rest, '.') && scan_within(rest, 0, 6, &change->day);
    } else {
        change->kind = scan_char(rest, 'J') ? CHANGE_DAY_WITHOUT_LEAP : CHANGE_DAY;
        ok = ok && scan_within(rest, change->kind != CHANGE_DAY, 365, &change->day);
    }
    return ok && (!scan_char(rest, '/') || scan_clock(rest, MAX_RULE_HOURS, &change->time));
}

static bool scan_daylight(text_t *rest, zone_t *zone) {
    zone->daylight_offset = zone->standard_offset + HOUR_SECONDS;
    if (!scan_abbreviation(rest) || (rest->size && rest->data[0] != ',' && !scan_offset(rest, &zone->daylight_offset)))
        return false;
    // With no dates, the C library takes those of the United States.
    if (!rest->size)
        *rest = TEXT(",M3.2.0,M11.1.0");
    return scan_change(rest, &zone->daylight_start) && scan_change(rest, &zone->daylight_end);
}

bool zone_read_posix(text_t rule, zone_t *zone) {
    zone_t read = {0};
    if (!scan_abbreviation(&rule) || !scan_offset(&rule, &read.standard_offset))
        return false;
    read.daylight_offset = read.standard_offset;
    if (rule.size && (!scan_daylight(&rule, &read) || rule.size))
        return false;
    *zone = read;
    return true;
}

// The parts of a TZif block that say anything about offsets.
typedef struct {
    size_t time_size, change_count, type_count;
    const char *times, *type_indexes, *types;
} block_t;

static int64_t signed_at(const char *bytes, size_t size) {
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | (unsigned char)bytes[i];
    return size == 4 ? (int32_t)number : (int64_t)number;
}

static bool scan_block(text_t *rest, size_t time_size, block_t *block) {
    enum { UT_FLAGS, STANDARD_FLAGS, LEAPS, CHANGES, TYPES, NAME_BYTES, COUNTS };
    if (rest->size < HEADER_SIZE || memcmp(rest->data, "TZif", 4) != 0)
        return false;
    const char *header = scan_take(rest, HEADER_SIZE).data;
    uint64_t counts[COUNTS];
    for (size_t i = 0; i < COUNTS; i++)
        counts[i] = (uint32_t)signed_at(header + COUNTS_AT + 4 * i, 4);
    uint64_t size = counts[CHANGES] * (time_size + 1) + counts[TYPES] * TYPE_SIZE + counts[NAME_BYTES] +
                    counts[LEAPS] * (time_size + 4) + counts[STANDARD_FLAGS] + counts[UT_FLAGS];
    if (size > rest->size || !counts[TYPES])
        return false;
    *block = (block_t){.time_size = time_size, .change_count = counts[CHANGES], .type_count = counts[TYPES]};
    block->times = scan_take(rest, size).data;
    block->type_indexes = block->times + block->change_count * time_size;
    block->types = block->type_indexes + block->change_count;
    return true;
}

static bool offset_of_type(const block_t *block, size_t index, int *offset_p) {
    if (index >= block->type_count)
        return false;
    *offset_p = (int)signed_at(block->types + index * TYPE_SIZE, 4);
    return *offset_p > -MAX_OFFSET && *offset_p < MAX_OFFSET;
}

static bool is_not_line_end(char byte) {
    return byte != '\n';
}

static bool read_footer(text_t rest, zone_t *zone) {
    if (!scan_char(&rest, '\n'))
        return false;
    text_t rule = scan_while(&rest, is_not_line_end);
    return scan_char(&rest, '\n') && (!rule.size || zone_read_posix(rule, zone));
}

bool zone_read_tzif(text_t file, arena_t *arena, zone_t *zone) {
    text_t rest = file;
    block_t block;
    if (!scan_block(&rest, 4, &block))
        return false;
    // From version 2, the data comes again with wide times, and then a rule for the future.
    bool is_wide = file.data[4] != '\0';
    int offset = 0;
    if ((is_wide && !scan_block(&rest, 8, &block)) || !offset_of_type(&block, 0, &offset))
        return false;
    zone_period_t *periods = ARENA_NEW(arena, zone_period_t, block.change_count);
    for (size_t i = 0; i < block.change_count; i++) {
        periods[i] = (zone_period_t){signed_at(block.times + i * block.time_size, block.time_size), offset};
        if ((i && periods[i].until <= periods[i - 1].until) ||
            !offset_of_type(&block, (unsigned char)block.type_indexes[i], &offset))
            return false;
    }
    zone_t read = {.standard_offset = offset, .daylight_offset = offset};
    if (is_wide && !read_footer(rest, &read))
        return false;
    read.periods = periods;
    read.period_count = block.change_count;
    *zone = read;
    return true;
}

static int64_t day_of_change(const zone_change_t *change, int year) {
    if (change->kind == CHANGE_DAY)
        return calendar_days(year, 1, 1) + change->day;
    if (change->kind == CHANGE_DAY_WITHOUT_LEAP)
        return change->day < 60 ? calendar_days(year, 1, 1) + change->day - 1
                                : calendar_days(year, 3, 1) + change->day - 60;
    int64_t first = calendar_days(year, change->month, 1);
    int days = (change->day + 6 - calendar_weekday(first)) % 7 + 7 * (change->week - 1);
    return first + (days < calendar_month_length(year, change->month) ? days : days - 7);
}

static int offset_by_rule(const zone_t *self, int64_t seconds) {
    if (self->daylight_offset == self->standard_offset)
        return self->standard_offset;
    int year = calendar_date(floor_divide(seconds + self->standard_offset, DAY_SECONDS)).year;
    const zone_change_t *on = &self->daylight_start, *off = &self->daylight_end;
    int64_t start = day_of_change(on, year) * DAY_SECONDS + on->time - self->standard_offset;
    int64_t end = day_of_change(off, year) * DAY_SECONDS + off->time - self->daylight_offset;
    bool is_daylight = start < end ? seconds >= start && seconds < end : seconds >= start || seconds < end;
    return is_daylight ? self->daylight_offset : self->standard_offset;
}

int zone_offset_at(const zone_t *self, int64_t seconds) {
    size_t low = 0, high = self->period_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (seconds < self->periods[middle].until)
            high = middle;
        else
            low = middle + 1;
    }
    return low < self->period_count ? self->periods[low].offset : offset_by_rule(self, seconds);
}
