// The actor that starts the others, paces epochs, decides when the job is over, and ends them all.
#pragma once

#include "actors/orders.h"
#include "actors/standstill.h"
#include "actors/writer.h"

#define SUPERVISOR_NAME "supervisor"

// For observers. Times are by the monotonic clock, or 0 if there is none.
typedef struct {
    _Atomic int64_t count;    // Committed in this run.
    _Atomic int64_t began_at; // Of the one under way.
    _Atomic int64_t committed_at;
    _Atomic int64_t duration;
} epoch_gauges_t;

typedef struct {
    actor_t actor;
    const layout_t *layout;
    const host_t *host;
    worker_t *workers; // For each task.
    writer_t writer;
    uint64_t restored_epoch;
    epoch_gauges_t epochs;
    orders_t orders;
    standstill_t standstill;
    atomic_bool is_stopping;
    atomic_uint stops; // How often it has been asked to stop.
    // An eventfd, which is written once every other actor is gone and `actor.failure` says how the job ended.
    int ended;
    atomic_bool has_ended;
} supervisor_t;

// Every actor is open, and so is every task.
void supervisor_start(supervisor_t *self);
// From any thread. The first call stops the job with a checkpoint, and the second without.
void supervisor_stop(supervisor_t *self);
