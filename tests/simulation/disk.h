// A store that fails at random. Its contents outlive the job's crashes.
#pragma once

#include "runtime/state/store.h"
#include "tests/simulation/dice.h"

typedef struct {
    store_t store;
    store_t *contents;
    dice_t *dice;
    int read_fault_odds, write_fault_odds; // As for dice_one_in.
    bool has_faulted;                      // Since the last disk_remount.
    bool refuses_writes;
    int64_t writes;
} disk_t;

void disk_init(disk_t *self, dice_t *dice);
void disk_free(disk_t *self);
// The job has gone, and another starts.
void disk_remount(disk_t *self);
