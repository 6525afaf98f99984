// A watermark for each host that sends to a source, so that one host's clock makes no other's rows late.
#pragma once

#include "operators/sources/timeline.h"

enum {
    SENDERS_LIMIT = 4096, // Further hosts share a watermark.
    SENDERS_BUCKETS = 1024,
};

typedef struct {
    timeline_t *timeline;
    struct sender *buckets[SENDERS_BUCKETS];
    size_t count;
    track_t shared;
} senders_t;

// It must not move in memory until it is freed.
void senders_init(senders_t *self, timeline_t *timeline);
void senders_free(senders_t *self);
// Lends the track until senders_caught_up. It holds time back only from its first good row.
track_t *senders_track(senders_t *self, text_t host);
// All that was sent before `time` has been read. Hosts that were idle by then are forgotten.
void senders_caught_up(senders_t *self, int64_t time);
