// What a zone's offset from UTC is at each instant, read from a TZif file (RFC 8536) or a POSIX TZ string. Unlike
// everywhere else, times and offsets here are in seconds, as in those formats. East of Greenwich is positive.
#pragma once

#include "runtime/time/zone.h"

// When the clocks change each year.
typedef struct {
    enum { CHANGE_WEEKDAY, CHANGE_DAY, CHANGE_DAY_WITHOUT_LEAP } kind;
    int month, week; // Of CHANGE_WEEKDAY. Week 5 is the last.
    int day;         // Of the week, from Sunday; or of the year.
    int time;        // After local midnight.
} zone_change_t;

typedef struct {
    int64_t until;
    int offset;
} zone_period_t;

// A zeroed zone is UTC.
struct zone {
    const zone_period_t *periods;
    size_t period_count;
    // The rest applies after the last period.
    int standard_offset, daylight_offset;
    zone_change_t daylight_start, daylight_end;
};

// These leave `*zone` alone on failure.
bool zone_read_tzif(text_t file, arena_t *arena, zone_t *zone);
bool zone_read_posix(text_t rule, zone_t *zone);

int zone_offset_at(const zone_t *self, int64_t seconds);
