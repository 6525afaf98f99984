#include "operators/formats/stamp.h"

#include "operators/formats/spelling.h"
#include "operators/formats/words.h"
#include "runtime/text/number.h"
#include "runtime/time/timestamp.h"

#include <math.h>
#include <stdlib.h>

const char *const stamp_unit_names[] = {"auto",         "s",           "ms", "us", "ns", "seconds", "milliseconds",
                                        "microseconds", "nanoseconds", NULL};

const stamp_rules_t *stamp_rules_new(const format_keys_t *keys, const zone_t *zone, arena_t *arena,
                                     problems_t *problems) {
    static const int64_t units_ns[] = {1000000000, 1000000, 1000, 1};
    stamp_rules_t *self = ARENA_NEW(arena, stamp_rules_t, 1);
    *self = (stamp_rules_t){.zone = zone,
                            .unit_ns = keys->time_unit > 0 ? units_ns[(keys->time_unit - 1) % 4] : 0,
                            .year = keys->year > 0 ? (int)keys->year : 0};
    self->reads_epochs = !keys->time_format || self->unit_ns || strpbrk(keys->time_format, " -/:,");
    bool ok = true;
    if (keys->timezone && !(self->zone = zone_find(text_of(keys->timezone), arena)))
        ok = problems_error(problems, "timezone", PROBLEM_WHOLE,
                            "unknown time zone '%s': use a name such as Europe/Paris, or an offset such as +05:30",
                            keys->timezone);
    tocsin_error_t err;
    if (keys->time_format && !(self->pattern = time_pattern_compile_for_input(text_of(keys->time_format), arena, &err)))
        ok = problems_error(problems, "time_format", PROBLEM_WHOLE, "%s", err.message);
    return ok ? self : NULL;
}

// A stamp with no year: a local time, or text for the pattern.
typedef struct {
    civil_t civil;
    const zone_t *zone;
    const time_pattern_t *pattern;
    text_t text;
} yearless_t;

static bool place_in_year(const yearless_t *stamp, int year, int64_t *time_p) {
    if (stamp->pattern)
        return time_pattern_parse(stamp->pattern, stamp->text, stamp->zone, year, time_p);
    civil_t civil = stamp->civil;
    civil.year = year;
    if (!calendar_is_valid(&civil) || !calendar_join(&civil, time_p))
        return false;
    *time_p = zone_to_utc(stamp->zone, *time_p);
    return true;
}

static bool place_nearest(const yearless_t *stamp, int64_t target, int64_t *time_p) {
    int middle = calendar_split(target).year;
    bool found = false;
    // Only 29 February has to look further than a year.
    for (int reach = 1; reach <= 4 && !found; reach += 3) {
        for (int year = middle - reach; year <= middle + reach; year++) {
            int64_t time = 0;
            if (place_in_year(stamp, year, &time) && (!found || llabs(time - target) < llabs(*time_p - target))) {
                *time_p = time;
                found = true;
            }
        }
    }
    return found;
}

// A stamp that carries on from the one before stays beside it, so an input crosses New Year, or the day half a year
// from now, without a jump. One from the last few days is taken as such whatever came before, so that neither an old
// backlog nor a stray stamp can put live rows in the wrong year.
static bool place(const stamp_reader_t *self, const yearless_t *stamp, int64_t now, int64_t *time_p) {
    const int64_t slack = 7 * DAY, longest_gap = 92 * DAY;
    bool found = false;
    if (self->rules->year) {
        int64_t local = zone_to_local(stamp->zone, self->previous);
        found = place_in_year(stamp, self->has_previous ? calendar_split(local).year : self->rules->year, time_p);
    } else if ((found = place_nearest(stamp, now, time_p)) && llabs(*time_p - now) <= slack) {
        return true;
    }
    int64_t beside = 0;
    if (!self->has_previous || !place_nearest(stamp, self->previous, &beside) || beside < self->previous - slack ||
        beside > self->previous + longest_gap)
        return found;
    *time_p = beside;
    return true;
}

// When clocks go back an hour comes twice. Taking the first for both would make an hour of rows late.
static bool is_second_pass(const stamp_reader_t *self, const zone_t *zone, int64_t time, int64_t now) {
    if (zone_to_local(zone, time + HOUR) != zone_to_local(zone, time))
        return false;
    const int64_t disorder = 5 * MINUTE, behind = self->previous - time;
    if (llabs(time + HOUR - now) < disorder)
        return true;
    if (!self->has_previous || behind < disorder || behind > 2 * HOUR)
        return false;
    return behind > HOUR / 2 || zone_to_local(zone, self->previous - HOUR) == zone_to_local(zone, self->previous);
}

static bool choose_year(stamp_reader_t *self, const yearless_t *stamp, int64_t now, int64_t *time_p) {
    if (!place(self, stamp, now, time_p))
        return false;
    if (is_second_pass(self, stamp->zone, *time_p, now))
        *time_p += HOUR;
    self->previous = *time_p;
    return self->has_previous = true;
}

bool stamp_choose_year(stamp_reader_t *self, civil_t civil, const zone_t *zone, int64_t now, int64_t *time_p) {
    return choose_year(self, &(yearless_t){.civil = civil, .zone = zone}, now, time_p);
}

// The fraction is read apart from the whole, since a double would round the microseconds.
bool stamp_read_epoch(const stamp_rules_t *rules, text_t number, int64_t *time_p) {
    int64_t whole = 0;
    double real = 0, fraction = 0;
    if (integer_parse(number, &whole))
        return stamp_from_epoch(rules, whole, time_p);
    if (!real_parse(number, &real) || !(fabs(real) < 9e18))
        return false;
    const char *end = number.data + number.size, *point = memchr(number.data, '.', number.size);
    if (point && digits_end(point + 1, end) == end &&
        integer_parse((text_t){number.data, (size_t)(point - number.data)}, &whole)) {
        for (const char *digit = end - 1; digit > point; digit--)
            fraction = (fraction + (*digit - '0')) / 10;
        fraction = copysign(fraction, real);
    } else {
        whole = (int64_t)real;
        fraction = real - (double)whole;
    }
    if (!stamp_from_epoch(rules, whole, time_p))
        return false;
    *time_p += llround(fraction * (double)stamp_unit_ns(rules, whole) / 1000);
    return true;
}

static bool read_pattern(stamp_reader_t *self, text_t text, const zone_t *zone, int64_t now, int64_t *time_p) {
    const time_pattern_t *pattern = self->rules->pattern;
    if (time_pattern_has_year(pattern))
        return time_pattern_parse(pattern, text, zone, 1970, time_p);
    return choose_year(self, &(yearless_t){.zone = zone, .pattern = pattern, .text = text}, now, time_p);
}

bool stamp_read_pattern(stamp_reader_t *self, text_t text, int64_t now, int64_t *time_p) {
    return read_pattern(self, text, self->rules->zone, now, time_p);
}

static stamp_status_t read_spelled(stamp_reader_t *self, text_t text, int64_t now, bool is_date, int64_t *time_p) {
    spelled_t spelled;
    stamp_status_t status = spelling_read(text, &spelled);
    if (status != STAMP_READ)
        return status;
    const zone_t *zone = spelled.has_offset || is_date ? NULL : self->rules->zone;
    bool ok = spelled.has_year
                  ? place_in_year(&(yearless_t){.civil = spelled.civil, .zone = zone}, spelled.civil.year, time_p)
                  : stamp_choose_year(self, spelled.civil, zone, now, time_p);
    if (ok && !is_date)
        *time_p -= spelled.offset;
    return ok ? STAMP_READ : STAMP_INVALID;
}

static bool read_iso(const stamp_rules_t *rules, text_t text, bool is_date, int64_t *time_p) {
    if (text.size < 8 || text.data[4] != '-' || digits_end(text.data, text.data + 4) != text.data + 4)
        return false;
    if (!is_date)
        return timestamp_parse(text, rules->zone, time_p);
    int64_t days = 0;
    return date_parse(text, &days) && !__builtin_mul_overflow(days, DAY, time_p);
}

// 20250304 and 20250304101500 are far likelier dates than epoch numbers.
static bool is_compact_date(text_t text) {
    return (text.size == 8 || text.size == 14) && (!memcmp(text.data, "19", 2) || !memcmp(text.data, "20", 2)) &&
           digits_end(text.data, text.data + text.size) == text.data + text.size;
}

static stamp_status_t read_any(stamp_reader_t *self, text_t text, int64_t now, bool is_date, int64_t *time_p) {
    const stamp_rules_t *rules = self->rules;
    if (rules->pattern && read_pattern(self, text, is_date ? NULL : rules->zone, now, time_p))
        return STAMP_READ;
    if (read_iso(rules, text, is_date, time_p))
        return STAMP_READ;
    if (rules->reads_epochs && (rules->unit_ns || !is_compact_date(text)) && stamp_read_epoch(rules, text, time_p))
        return STAMP_READ;
    return rules->pattern ? STAMP_INVALID : read_spelled(self, text, now, is_date, time_p);
}

stamp_status_t stamp_read(stamp_reader_t *self, text_t text, int64_t now, bool is_date, int64_t *time_p) {
    stamp_status_t status = read_any(self, text, now, is_date, time_p);
    if (status == STAMP_READ && is_date)
        *time_p = floor_divide(*time_p, DAY) * DAY;
    return status;
}

void stamp_reader_save(const stamp_reader_t *self, buffer_t *out) {
    uint64_t previous = htole64((uint64_t)self->previous);
    buffer_append_char(out, (char)self->has_previous);
    buffer_append(out, &previous, sizeof previous);
}

bool stamp_reader_load(stamp_reader_t *self, text_t *saved_p) {
    const size_t size = 1 + sizeof self->previous;
    if (saved_p->size < size)
        return false;
    self->has_previous = saved_p->data[0];
    self->previous = (int64_t)word_load(saved_p->data + 1);
    *saved_p = text_after(*saved_p, size);
    return true;
}
