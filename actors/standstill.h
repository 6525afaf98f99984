// Brings a running job to rest between two epochs, for a reload. The supervisor does it, at the wish of the thread that
// started the job, which then has every chain to itself until it lets the job go on or ends it.
//
// Sources stop, and a marker brings every row to its sink. Sinks that are about to be closed get a moment to deliver,
// and a second epoch, usually empty, records that. Ordinary epochs go first, so that little is left for those two.
#pragma once

#include "actors/holdups.h"
#include "actors/worker.h"

typedef enum {
    STANDSTILL_NONE,
    STANDSTILL_WISHED,
    STANDSTILL_WARMING,
    STANDSTILL_FREEZING,
    STANDSTILL_SWEEPING,
    STANDSTILL_DRAINING,
    STANDSTILL_SEALING,
    STANDSTILL_PARKING,
    STANDSTILL_REACHED, // The wisher's turn. It answers with one of the next two.
    STANDSTILL_RELEASED,
    STANDSTILL_FINAL,
} standstill_phase_t;

typedef struct {
    _Atomic standstill_phase_t phase;
    const bool *stays;      // For each node: whether the reload means to keep its instances.
    int news;               // An eventfd, written when it has been reached, or given up and is STANDSTILL_NONE again.
    tocsin_error_t refusal; // Why it was given up.
    int64_t frozen_at;      // By the monotonic clock.

    // The supervisor's own.
    size_t answers_due;
    int warmings;
    int64_t phase_began_at;
} standstill_t;

// What the supervisor knows, and is asked to do.
typedef struct {
    const holdups_t *holdups;
    worker_t *workers;
    size_t worker_count;
    int64_t now;
    bool is_running; // Not ending or stopping.
    bool has_store;
    bool is_in_epoch;
    bool wants_epoch; // Set to have one begin at once.
} standstill_view_t;

// Does what is due, and says when to call again.
int64_t standstill_advance(standstill_t *self, standstill_view_t *view);

// Meanwhile the supervisor begins no epoch of its own, and follows no order but a stop.
static inline bool standstill_is_under_way(const standstill_t *self) {
    return atomic_load(&self->phase) > STANDSTILL_WISHED;
}
