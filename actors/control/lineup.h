// The jobs that a member of a [cluster] runs now, one for each of its partitions. Commands, metrics and the service
// manager see them as one job, which lasts while they come and go.
#pragma once

#include "actors/control/stats.h"

typedef struct lineup lineup_t;

// The member behind it. Any thread may call these, and neither waits.
typedef struct lineup_keeper lineup_keeper_t;
struct lineup_keeper {
    stats_cluster_t *(*view)(lineup_keeper_t *self, arena_t *arena);
    void (*stop)(lineup_keeper_t *self);
};

// Of the options it takes those about control. All three outlive it.
lineup_t *lineup_new(const plan_t *plan, const job_options_t *options, lineup_keeper_t *keeper);
// Begins to serve commands.
void lineup_start(lineup_t *self);
void lineup_note_stopping(lineup_t *self);
// Once every job has been removed. After this the keeper is not called.
void lineup_finish(lineup_t *self);
// Tells the clients that remain how the member ended. Does nothing if *self_p is NULL.
void lineup_destroy(lineup_t **self_p, const tocsin_error_t *failure);

// From the partitions' threads

// Before the job starts.
void lineup_prepare(lineup_t *self, job_options_t *options);
void lineup_add(lineup_t *self, job_t *job);
// Once the job has ended. Nothing refers to it after this, and what it counted stays in the totals.
void lineup_remove(lineup_t *self, job_t *job);

// From any thread: as stats_take, summed over the partitions.
stats_t *lineup_take_stats(lineup_t *self, arena_t *arena);

// What an observer looks at: a job, or else a member.
typedef struct {
    const job_t *job;
    lineup_t *lineup;
} observed_t;

static inline stats_t *observed_take_stats(observed_t self, arena_t *arena) {
    return self.job ? stats_take(self.job, arena) : lineup_take_stats(self.lineup, arena);
}
