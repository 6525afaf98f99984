// Makes a segment's files in a hidden folder, and then moves them to their places. Calls block.
#pragma once

#include "operators/lake/delta/table.h"
#include "operators/lake/sink/segment.h"
#include "runtime/log.h"

typedef struct {
    const char *node;
    const char *spool; // NULL where there are no checkpoints.
    lake_target_t target;
    companion_t *companion;
    delta_table_t *table; // The target's, if it is one.
    log_limit_t warnings;
} shelver_t;

// Makes the folder, clears it of what jobs with no checkpoints left, and fails if rows could not be added to it.
bool shelver_prepare(shelver_t *self, bool replaces, tocsin_error_t *err);
// Publishes the segment, unless it `is_superseded`, and removes it. After a failure or a crash, call it again.
bool shelver_finish(shelver_t *self, const segment_t *segment, bool is_superseded, tocsin_error_t *err);
