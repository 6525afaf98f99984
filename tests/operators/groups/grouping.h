// A GROUP BY over "ts TIMESTAMP, k STRING, v BIGINT" in the harness.
#pragma once

#include "operators/groups/group.h"
#include "tests/support/harness.h"

typedef struct {
    harness_t *h;
    const plan_node_t *in;
    const plan_node_t *node;
} grouping_t;

static inline window_spec_t grouping_window(int64_t size, int64_t slide) {
    return (window_spec_t){WINDOW_FIXED, .size = size, .slide = slide, .follows_watermark = true};
}

static inline window_spec_t grouping_session(int64_t gap) {
    return (window_spec_t){WINDOW_SESSION, .size = gap, .follows_watermark = true};
}

// Groups by k if `spec.keys.count` is 1. `names` are aggregates of v, and end with NULL. A ttl of 0 is none.
grouping_t grouping_start(group_spec_t spec, const char *const *names, bool restarts_always);
void grouping_end(const grouping_t *self, int64_t last_time);
