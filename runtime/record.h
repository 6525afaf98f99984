// What travels along an edge, in order: records, watermarks and notices.
#pragma once

#include "runtime/time/clock.h"
#include "runtime/value.h"

// Lent for the length of one call: whoever keeps any of it copies it.
typedef struct {
    const value_t *values;
    int64_t time;    // Event time, or the arrival on a source that has none.
    int64_t arrival; // When the input that caused this record was read, by the wall clock.
} record_t;

typedef enum {
    NOTICE_END,    // Nothing follows. `time` is the newest event time that the input had.
    NOTICE_IDLE,   // The input is caught up and quiet, and holds no other input's time back.
    NOTICE_ACTIVE, // It is idle no longer.
    NOTICE_ORIGIN, // `time` is where the input's event time began. It precedes the first watermark.
    // The source could not hear from `time` to `until` by the wall clock, and cannot replay what it missed. It
    // precedes the watermark's jump, and arrives once for each path from the source.
    NOTICE_OUTAGE,
    NOTICE_TABLE, // The rows since the last of these were one whole table, in complete mode.
} notice_kind_t;

typedef struct {
    notice_kind_t kind;
    int64_t time;
    int64_t until;
} notice_t;

// As an origin's `until`, in a cluster: it is where one partition resumes, and of those the latest counts.
enum { ORIGIN_RESUMED = 1 };

// One end of an edge. A function that is NULL is not called.
typedef struct {
    void *self;
    void (*record)(void *self, const record_t *record);
    void (*watermark)(void *self, int64_t watermark);
    void (*notice)(void *self, const notice_t *notice);
} receiver_t;
