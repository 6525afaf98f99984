// Timestamps as inputs spell them.
#pragma once

#include "operators/formats/format.h"
#include "runtime/time/pattern.h"

// A source's keys on time, checked.
typedef struct {
    const zone_t *zone;            // For stamps that name none. NULL is UTC.
    const time_pattern_t *pattern; // Or NULL.
    bool reads_epochs;             // False where the pattern is all digits, and so could be taken for one.
    int64_t unit_ns;               // Of epoch numbers, or 0 to go by magnitude.
    int year;                      // Of the first stamp that has none, or 0 for the nearest.
} stamp_rules_t;

extern const char *const stamp_unit_names[];

// `zone` stands in for an absent `timezone`. NULL after reporting problems.
const stamp_rules_t *stamp_rules_new(const format_keys_t *keys, const zone_t *zone, arena_t *arena,
                                     problems_t *problems);

// Reads the stamps of one input.
typedef struct {
    const stamp_rules_t *rules;
    bool has_previous;
    int64_t previous; // The last stamp that had no year.
} stamp_reader_t;

typedef enum { STAMP_READ, STAMP_INVALID, STAMP_AMBIGUOUS } stamp_status_t;

// Any spelling, of trimmed text. With `is_date` the result is the midnight, in UTC, of the day that is written.
stamp_status_t stamp_read(stamp_reader_t *self, text_t text, int64_t now, bool is_date, int64_t *time_p);
// By `time_format` alone, which is set.
bool stamp_read_pattern(stamp_reader_t *self, text_t text, int64_t now, int64_t *time_p);
// A local time, whose year is ignored and chosen.
bool stamp_choose_year(stamp_reader_t *self, civil_t civil, const zone_t *zone, int64_t now, int64_t *time_p);
// A decimal number, with any fraction or exponent.
bool stamp_read_epoch(const stamp_rules_t *rules, text_t number, int64_t *time_p);

void stamp_reader_save(const stamp_reader_t *self, buffer_t *out);
// Takes what stamp_reader_save wrote from the front of `*saved_p`.
bool stamp_reader_load(stamp_reader_t *self, text_t *saved_p);

// By magnitude, a number is in the coarsest unit that puts it before the year 5138.
static inline int64_t stamp_unit_ns(const stamp_rules_t *rules, int64_t number) {
    if (rules->unit_ns)
        return rules->unit_ns;
    uint64_t size = number < 0 ? -(uint64_t)number : (uint64_t)number;
    if (size < UINT64_C(100000000000000))
        return size < UINT64_C(100000000000) ? 1000000000 : 1000000;
    return size < UINT64_C(100000000000000000) ? 1000 : 1;
}

// False outside the years 1 to 9999.
static inline bool stamp_from_epoch(const stamp_rules_t *rules, int64_t number, int64_t *time_p) {
    // The commonest case, milliseconds, in which any number is in range.
    if (number >= INT64_C(100000000000) && number < INT64_C(100000000000000) &&
        (!rules->unit_ns || rules->unit_ns == 1000000)) {
        *time_p = number * 1000;
        return true;
    }
    int64_t unit_ns = stamp_unit_ns(rules, number);
    if (unit_ns == 1)
        *time_p = floor_divide(number, 1000);
    else if (__builtin_mul_overflow(number, unit_ns / 1000, time_p))
        return false;
    return *time_p >= -62135596800 * SECOND && *time_p < 253402300800 * SECOND;
}
