// A job's tasks on one thread, joined by pipes in memory. Whoever holds it decides which task has the next turn.
#pragma once

#include "actors/task.h"

typedef struct {
    layout_t *layout;
    task_t **tasks;
    bool *is_rung; // For each task: a frame or room has come. The holder clears it.
    struct stepper_pipe *pipes;
} stepper_t;

// Each pipe holds `depth` frames. The host outlives the stepper, which is to be closed even if this fails.
bool stepper_open(stepper_t *self, const host_t *host, size_t depth, tocsin_error_t *err);
// Whatever is in the pipes is lost.
void stepper_close(stepper_t *self);
// Whether every task has that status.
bool stepper_all_are(const stepper_t *self, task_status_t status);
