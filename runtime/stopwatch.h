// Adds up the time that a condition has held. One thread sets it, and reads the clock only when the condition changes.
// Any thread reads it. A zeroed one is stopped at zero.
#pragma once

#include "runtime/time/clock.h"

#include <stdatomic.h>
#include <stdbool.h>

// One word, so that no reader sees half a change: the total, or while it runs, the total less the monotonic time at
// which it started, which is negative.
typedef struct {
    _Atomic int64_t word;
} stopwatch_t;

static inline bool stopwatch_is_running(const stopwatch_t *self) {
    return atomic_load_explicit(&self->word, memory_order_relaxed) < 0;
}

static inline void stopwatch_set(stopwatch_t *self, bool runs) {
    if (runs == stopwatch_is_running(self))
        return;
    int64_t now = clock_read(CLOCK_MONOTONIC);
    atomic_fetch_add_explicit(&self->word, runs ? -now : now, memory_order_relaxed);
}

// `now` is by the monotonic clock.
static inline int64_t stopwatch_read(const stopwatch_t *self, int64_t now) {
    int64_t word = atomic_load_explicit(&self->word, memory_order_relaxed);
    return word < 0 ? time_max(word + now, 0) : word;
}
