#include "runtime/latency.h"

#include "runtime/time/clock.h"

enum { STEP_BITS = 2, STEPS = 1 << STEP_BITS };

size_t latency_bucket(int64_t duration) {
    if (duration < STEPS)
        return duration < 0 ? 0 : (size_t)duration;
    size_t shift = (size_t)(63 - __builtin_clzll((unsigned long long)duration) - STEP_BITS);
    size_t bucket = shift * STEPS + (size_t)(duration >> shift);
    return bucket < LATENCY_BUCKETS ? bucket : LATENCY_BUCKETS - 1;
}

int64_t latency_bucket_limit(size_t bucket) {
    if (bucket < STEPS)
        return (int64_t)bucket;
    if (bucket >= LATENCY_BUCKETS - 1)
        return INT64_MAX;
    return ((int64_t)(STEPS + bucket % STEPS + 1) << (bucket / STEPS - 1)) - 1;
}

int64_t latency_count(const latency_t *self) {
    int64_t count = 0;
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        count += self->counts[i];
    return count;
}

int64_t latency_quantile(const latency_t *self, double share) {
    double wanted = share * (double)latency_count(self);
    int64_t seen = 0;
    for (size_t i = 0; i < LATENCY_BUCKETS; i++) {
        seen += self->counts[i];
        if (seen > 0 && (double)seen >= wanted)
            return time_min(latency_bucket_limit(i), self->max);
    }
    return 0;
}

void latency_merge(latency_t *self, const latency_t *other) {
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        self->counts[i] += other->counts[i];
    self->sum = time_add(self->sum, other->sum);
    self->max = time_max(self->max, other->max);
}

latency_t latency_since(const latency_t *self, const latency_t *before) {
    latency_t added = {.sum = time_max(self->sum - before->sum, 0)};
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        if (self->counts[i] > before->counts[i]) {
            added.counts[i] = self->counts[i] - before->counts[i];
            added.max = time_min(latency_bucket_limit(i), self->max);
        }
    return added;
}
