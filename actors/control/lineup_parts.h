// The insides of a lineup, for the control plane alone.
#pragma once

#include "actors/control/control.h"
#include "actors/control/lineup.h"
#include "actors/layout.h"

#include <pthread.h>

struct lineup {
    const plan_t *plan;
    job_options_t options;
    lineup_keeper_t *keeper;
    int64_t started_at; // By the monotonic clock.
    control_t *control; // NULL if it has no control socket.
    atomic_bool wants_pause, is_stopping;
    layout_t *layout; // With `board`, which stays blank: what a snapshot's nodes are made from.
    board_t *board;

    // The control actor holds it to read for each whole turn. So a thread that holds it to write may act in that
    // actor's place, and no request sees a job come or go in the middle of a step.
    pthread_rwlock_t lock;
    job_t **jobs; // In their partitions' order.
    size_t job_count;
    arena_t arena;
    stats_t *departed; // The counters of the jobs that have gone.
};
