// This process as one member of a [cluster] job. It runs the plan once for each partition that the group gives it.
#pragma once

#include "actors/control/stats_cluster.h"
#include "actors/job.h"

typedef struct member member_t;

// Told of each partition's job, on a thread of that partition's. Several may call at once.
typedef struct member_watcher member_watcher_t;
struct member_watcher {
    // Before job_start. The member has set `shard`, `store`, `budget` and `reset_state`.
    void (*prepare)(member_watcher_t *self, size_t partition, job_options_t *options);
    void (*started)(member_watcher_t *self, size_t partition, job_t *job);
    // The job has ended, and is destroyed when this returns.
    void (*ended)(member_watcher_t *self, size_t partition, job_t *job);
};

// Locks its cache folder, and waits for no broker. The plan, `reset` and the watcher outlive it.
member_t *member_new(const plan_t *plan, strings_t reset, member_watcher_t *watcher, tocsin_error_t *err);
// Sets to work on threads of its own.
bool member_start(member_t *self, tocsin_error_t *err);
// From any thread. The first call checkpoints each partition and leaves the group. A second gives up on that.
void member_stop(member_t *self);
// Becomes readable when it has ended, and every job is gone.
int member_descriptor(const member_t *self);
// Waits for the end. False with its first failure.
bool member_wait(member_t *self, tocsin_error_t *err);
// From any thread, and it never waits for Kafka. The result is all in the arena.
stats_cluster_t *member_view(member_t *self, arena_t *arena);
// Ends it if need be. Does nothing if *self_p is NULL.
void member_destroy(member_t **self_p);
