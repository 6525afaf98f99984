// Says when a sink's rows have been waiting for Kafka, and when they move again.
#pragma once

#include "operators/kafka/sink/spec.h"
#include "runtime/context.h"

typedef struct {
    context_t *ctx;
    const plan_node_t *node;
    int64_t since; // When rows began to wait or last moved, or 0.
    int64_t warn_at;
    bool was_told;
} stall_t;

// Returns when to look again, by the context's clock.
int64_t stall_watch(stall_t *self, bool is_waiting, bool has_moved);
