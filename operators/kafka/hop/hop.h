// A hop takes rows to the partition that has their key, through a repartition topic. Each partition has its sender and
// its receiver. Either way below, a receiver passes each row on once, whatever fails.
#pragma once

#include "operators/kafka/cluster/spec.h"
#include "runtime/plan.h"

// Immutable once the plan is finished.
typedef struct {
    const cluster_spec_t *cluster;
    const char *topic;
    const schema_t *schema;
    columns_t keys; // With none, every row goes to partition 0.
    bool *carried;  // For each column.
    // Of a direct hop: the source that the sender is fused with. Its rows go at once, since a replay gives the same
    // ones, which the receiver knows by their offsets. NULL: rows go in their epoch's transaction.
    const plan_node_t *feed;
    int64_t idle_lag; // How far behind the clock the watermark of a source that has never had a row is.
} hop_t;

extern const operator_t hop_sender_operator, hop_receiver_operator;

// Adds the sender and the receiver, and returns the receiver. `carried` may gain columns until the plan is finished.
plan_node_t *hop_plan(plan_t *plan, const char *owner, const plan_node_t *input, const hop_t *hop);

// The time between an idle sender's pulses. Each of a committed hop's costs a transaction.
static inline int64_t hop_pulse_period(const hop_t *self, size_t partitions) {
    return time_max(cluster_tick(self->cluster, partitions), self->feed ? 0 : SECOND);
}
