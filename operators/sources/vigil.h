// Notices when a source was not listening though the job was up: paused, pushed back, or frozen with the process.
#pragma once

#include "operators/sources/timeline.h"
#include "runtime/log.h"

typedef struct {
    timeline_t *timeline;
    const char *name;
    bool moves_deadlines; // An outage here moves an alert's.
    int64_t polled_at;    // TIME_NEVER unless another poll is due within a tick.
    int64_t heard_at, origin, ticks_until;
    int64_t stall_ended_at, excused; // Of a run of stalls.
    log_limit_t log_limit;
} vigil_t;

void vigil_init(vigil_t *self, timeline_t *timeline, const plan_node_t *node);
// Before a poll reads anything: tells the timeline of any time that was missed since the last.
void vigil_begin(vigil_t *self, int64_t now);
// After that poll. Returns when to be polled again.
int64_t vigil_end(vigil_t *self, int64_t now);
