// One life of a simulated job, from its start to its end, stop or crash. The tasks are the real ones. This stands in
// for the threads around them: it gives out turns, and begins, writes and commits epochs with random delays.
#pragma once

#include "tests/simulation/disk.h"
#include "tests/simulation/edges.h"

typedef enum {
    LIFE_FINISHED,
    LIFE_STOPPED,
    LIFE_CRASHED,
    LIFE_DISK_FAILED,
    LIFE_WENT_WRONG, // It hung, or failed on a sound disk.
} life_end_t;

typedef struct {
    int64_t turns, epochs;
    int64_t spills; // Writes by a task, ahead of their epoch.
    int64_t ends[LIFE_WENT_WRONG + 1];
} tally_t;

// What lasts from one life to the next.
typedef struct {
    dice_t dice;
    edges_t edges;
    disk_t disk;
    int64_t now;
    tally_t *tally;
    bool is_traced;
} world_t;

// Each life has its own parallelism, chaining, memory and pace. One that `is_spared` meets no fault.
life_end_t life_run(world_t *world, bool is_spared, tocsin_error_t *err);
