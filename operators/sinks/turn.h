// Taking turns at a file or pipe that a cluster's partitions all write to, in one process or several. A turn is an
// advisory lock. A member that is frozen in its turn must not hold up the rest, so they soon go on without one.
#pragma once

#include "runtime/context.h"

// Zeroed is ready.
typedef struct {
    int64_t refused_since; // By the monotonic clock, or 0.
    bool is_held;
} turn_t;

// Whether to write now. If not, it has arranged a poll. No other writer may share the descriptor's open file.
bool turn_take(turn_t *self, int descriptor, context_t *ctx);
void turn_end(turn_t *self, int descriptor);
// The first lines that a pipe takes whole or not at all, whoever else writes. Or one that is too long for that.
text_t turn_portion(text_t lines);
