// The insides of a job, for job.c, a handover and the control plane alone.
#pragma once

#include "actors/archive.h"
#include "actors/control/control.h"
#include "actors/hands.h"
#include "actors/supervisor.h"

struct job {
    host_t host; // First, so that a nudge can find the job.
    job_options_t options;
    int64_t started_at; // By the monotonic clock.
    layout_t *layout;
    bool has_capacity;
    supervisor_t supervisor;
    worker_t *workers;
    hands_t *hands;
    archive_t *archive; // NULL if it has no store.
    control_t *control; // NULL if it has no control socket.
    wire_t *pipes;
    conduit_t *conduits;
    size_t pipe_count; // Opened so far.
    int64_t reloads;
    atomic_bool is_outdated;
    bool owns_state;      // The store and the budget.
    const plan_t **homes; // For each node: the earlier plan that its instances were opened under, or NULL.
};

// The steps of job_start, for a handover. This one has no store, task or control socket, and runs nothing.
job_t *job_prepare(const plan_t *plan, const job_options_t *options, tocsin_error_t *err);
void job_make_tasks(job_t *self);
// Once every operator is open.
void job_launch(job_t *self);
