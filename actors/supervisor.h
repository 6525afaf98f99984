// The actor that starts the others, paces epochs, decides when the job is over, and ends them all.
#pragma once

#include "actors/writer.h"

#define SUPERVISOR_NAME "supervisor"

typedef struct {
    actor_t actor;
    const layout_t *layout;
    const host_t *host;
    worker_t *workers; // For each task.
    writer_t writer;
    uint64_t restored_epoch;
    atomic_uint stops; // How often it has been asked to stop.
    // An eventfd, which is written once every other actor is gone and `actor.failure` says how the job ended.
    int ended;
    atomic_bool has_ended;
} supervisor_t;

// Every actor is open, and so is every task.
void supervisor_start(supervisor_t *self);
// From any thread. The first call stops the job with a checkpoint, and the second without.
void supervisor_stop(supervisor_t *self);
