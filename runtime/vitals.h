// Each operator instance's counters. Its own thread writes them, and any thread reads them without a lock.
#pragma once

#include "runtime/inventory.h"
#include "runtime/latency.h"
#include "runtime/plan.h"
#include "runtime/stopwatch.h"

#include <stdatomic.h>

typedef enum {
    VITAL_IN,         // Rows from other users' nodes; for a source, the records read, good or bad.
    VITAL_OUT,        // Rows emitted; for a sink, rows written or delivered.
    VITAL_LATE,       // Dead letters for being late.
    VITAL_ERRORS,     // All other dead letters.
    VITAL_DROPPED,    // Lost to a bound, and not dead letters.
    VITAL_STATE_KEYS, // As of the last flush.
    VITAL_SPILLED,    // Entries that are only on disk, as of the last flush.
    VITAL_EVICTED,    // Keys lost to `max_keys`.
    VITAL_RAISED,     // Alerts that fired in this run.
    VITAL_MUTED,      // Those of them that a silence held back.
    VITAL_FIRING,
    VITAL_QUEUED,       // Rows that a sink has yet to deliver.
    VITAL_QUEUED_BYTES, // Their size.
    VITAL_DISCONNECTED, // 1 while a source or sink cannot reach its peer.
    VITAL_BYTES_READ,
    VITAL_BYTES_LEFT, // Known to be waiting at a source.
    VITAL_LAG_MIN,    // Offsets that a Kafka source has yet to read, over its partitions.
    VITAL_LAG_MEAN,
    VITAL_LAG_MAX,
    VITAL_SUMMED, // The vitals above add up over instances. Those below are times, or TIME_MIN.
    VITAL_WATERMARK = VITAL_SUMMED,
    VITAL_LAST_ROW_AT, // When a source last gave a good row, by the wall clock.
    VITAL_COUNT,
} vital_t;

// What a sink can keep waiting.
typedef enum {
    HOLDS_INPUT = 1 << 0, // It is congested.
    HOLDS_EPOCH = 1 << 1,
    HOLDS_END = 1 << 2, // It is draining.
} hold_t;

typedef enum { VITALS_IDLE = 1 << 0, VITALS_ENDED = 1 << 1 } vitals_flag_t;

typedef struct {
    _Alignas(64) _Atomic int64_t values[VITAL_COUNT];
    _Atomic int64_t awaited;      // The instance's earliest deadline.
    atomic_bool follows_clock;    // It is a source whose watermark moves with the wall clock.
    _Atomic int64_t clock_offset; // And how far ahead of the clock that is.
    _Atomic int64_t idle_lag;     // Of an idle source: how far behind the clock its last rows left it.
    stopwatch_t calling;          // Of an OPERATOR_CALLS_BACK.
    atomic_uint holds;            // A set of hold_t, as of the last flush.

    // For observers alone, as of the last chain_publish_gauges.
    atomic_uint flags; // A set of vitals_flag_t.
    _Atomic int64_t state_bytes;
    int64_t joined_at; // When a reload opened it, by the wall clock, or 0.
    stopwatch_t congested;
    _Atomic int64_t latency_sum;
    _Atomic int64_t latency_max;
    _Atomic int64_t latency_counts[LATENCY_BUCKETS];
} vitals_t;

static inline int64_t vitals_get(const vitals_t *self, vital_t vital) {
    return atomic_load_explicit(&self->values[vital], memory_order_relaxed);
}

static inline void vitals_set(vitals_t *self, vital_t vital, int64_t value) {
    atomic_store_explicit(&self->values[vital], value, memory_order_relaxed);
}

// With one writer this needs no locked instruction.
static inline void vitals_add(vitals_t *self, vital_t vital, int64_t amount) {
    vitals_set(self, vital, vitals_get(self, vital) + amount);
}

void vitals_add_latency(vitals_t *self, int64_t duration, int64_t rows);
void vitals_merge_latency(const vitals_t *self, latency_t *total);

// The vitals of a whole finished plan, with room for `parallelism` instances of each node.
typedef struct board board_t;

board_t *board_new(const plan_t *plan);
void board_destroy(board_t **self_p);
vitals_t *board_vitals(const board_t *self, const plan_node_t *node, size_t lane);
inventory_t *board_inventory(const board_t *self);
// For a reload, before any chain uses this board: the node's instances keep their vitals.
void board_share(board_t *self, const plan_node_t *node, const board_t *former, const plan_node_t *former_node);
// Then: what the other instances counted is added to the users' nodes of the same names, so that no counter falls.
void board_carry(board_t *self, const board_t *former, int64_t now);
// What was carried to a node, which is its owner's result. NULL if nothing was.
const vitals_t *board_carried(const board_t *self, const plan_node_t *node);
// Over a node's instances: the sum, or the earliest of the times that are set.
int64_t board_read_node(const board_t *self, const plan_node_t *node, vital_t vital);
// Likewise over a user's node. VITAL_OUT is that of its result alone, and a node that keeps no watermark of its own
// shows that of its inputs.
int64_t board_read_owner(const board_t *self, const char *owner, vital_t vital);
// The sum over the nodes that have all these traits.
int64_t board_total(const board_t *self, unsigned traits, vital_t vital);
