// The actor that runs a task.
#pragma once

#include "actors/actor.h"
#include "actors/control/lobby.h"
#include "actors/task.h"

typedef struct {
    actor_t actor;
    task_t *task; // The worker destroys it as it quits, unless it is parked.
    int64_t spin;
    int cpu; // Or NOT_PINNED.
    snapshot_t snapshot;
    // For the supervisor to look at when an epoch is slow.
    _Atomic uint64_t progress;
    lobby_t lobby;
    stopwatch_t blocked;
    stopwatch_t congested;
} worker_t;

// The task's chain is open.
void worker_start(worker_t *self);
// Once it has been joined, or if it was never started.
void worker_close(worker_t *self);
