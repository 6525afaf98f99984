// Runs a finished plan on actors, under a supervisor. It installs no signal handler and never exits the process.
#pragma once

#include "actors/bell.h"
#include "runtime/host.h"

typedef struct job job_t;

typedef struct {
    strings_t reset_state;   // Users' nodes that start afresh.
    bool takes_backlog_only; // It stops, flushing nothing, once its sources have caught up.
    // It serves commands on a socket in the runtime folder. If it cannot, it warns and runs without.
    bool has_control;
    const struct request_kind *requests; // Optional: served beside the built-in ones. See control/request.h.
    const void *request_owner;           // For their handlers. It outlives the job.
    void *request_desk;                  // For them too: where they leave work for the thread that started the job.
    bell_t *keeper; // Optional: that thread's, if it serves requests too. Rung when an order has been obeyed.

    // For one partition of a [cluster] job, all three. They outlive the job.
    shard_t *shard;
    store_t *store;
    budget_t *budget;
    const atomic_bool *starts_paused; // Optional, and read once its operators are open.
} job_options_t;

// Opens the checkpoint folder and every operator, restores state and starts the actors. The plan outlives the job.
job_t *job_start(const plan_t *plan, const job_options_t *options, tocsin_error_t *err);
// Asks it to stop reading, take a checkpoint and end. A second call gives up on that checkpoint.
void job_stop(job_t *self);
// Becomes readable when the job has ended.
int job_descriptor(const job_t *self);
bool job_has_ended(const job_t *self);
// Waits for the end. False with the first failure of any actor.
bool job_wait(job_t *self, tocsin_error_t *err);
const board_t *job_board(const job_t *self);
const host_t *job_host(const job_t *self);
int64_t job_uptime(const job_t *self);
// NULL if it has no checkpoint folder.
struct archive *job_archive(const job_t *self);
// Ends the job if need be, and waits until each of its threads is gone.
void job_destroy(job_t **self_p);
