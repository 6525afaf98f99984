// A histogram of durations in microseconds. All have the same buckets, four to each doubling, so they can be merged
// and subtracted. A zeroed one is empty.
#pragma once

#include <stddef.h>
#include <stdint.h>

// The last starts at about two hours, and has no end.
enum { LATENCY_BUCKETS = 128 };

typedef struct {
    int64_t counts[LATENCY_BUCKETS];
    int64_t sum; // It stops at INT64_MAX.
    int64_t max;
} latency_t;

size_t latency_bucket(int64_t duration);
// The greatest duration in a bucket.
int64_t latency_bucket_limit(size_t bucket);

int64_t latency_count(const latency_t *self);
// `share` is from 0 to 1. The answer is at most a quarter too high, and 0 for an empty histogram.
int64_t latency_quantile(const latency_t *self, double share);
void latency_merge(latency_t *self, const latency_t *other);
// What was added since `before`. Its `max` is only as exact as a quantile.
latency_t latency_since(const latency_t *self, const latency_t *before);
