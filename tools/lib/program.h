// What the `tocsin` program adds to a set-up, and other programs cannot. Its jobs write to the process's log.
#pragma once

#include "actors/control/lineup.h"
#include "config/topology.h"

typedef enum { PROGRAM_RUNNING, PROGRAM_RELOADING, PROGRAM_STOPPING } program_phase_t;

typedef struct program program_t;

struct program {
    const topology_hooks_t *hooks; // May be NULL.
    bool takes_backlog_only;
    // At each load and reload, in place of the log.
    void (*show_findings)(const topology_t *topology);

    // The rest are called on the keeper.

    // Lends the job or member and its topology until the next call, which lends none.
    void (*watch)(program_t *self, observed_t observed, const topology_t *topology);
    void (*note)(program_t *self, program_phase_t phase);
    // At each turn while a job is lent. Returns when to call again, by the monotonic clock.
    int64_t (*look)(program_t *self);
};
