// The insides of a chain and of its contexts, for the files of this folder alone.
#pragma once

#include "runtime/chain.h"
#include "runtime/chain/key_cap.h"
#include "runtime/log.h"

typedef struct fan fan_t;
typedef struct standby standby_t;

typedef struct {
    context_t *context;
    size_t index;
    int64_t watermark;
    bool is_counted; // It comes from another of the user's nodes.
    bool is_inlet;
    bool is_idle;
    bool has_ended;
    standby_t *standby; // Or NULL.
    size_t seat;        // In that.
} port_t;

typedef struct {
    receiver_t *items;
    outlet_condition_t **conditions; // For each item, or NULL.
    size_t count;
    size_t most; // The highest count so far, for which there is room.
} receivers_t;

struct context {
    // What each record touches comes first.
    void *instance;
    void *recipient; // What `record` is called with.
    void (*record)(void *self, size_t port, const record_t *record);
    vitals_t *vitals;
    const int64_t *next_deadline;
    const bool *is_unsettled;
    bool is_stirred;
    int64_t watermark;
    int64_t output_watermark;
    int64_t last_arrival; // Of the last row in or out since latency was sampled, or 0.
    port_t **targets;     // Fused consumers of its rows.
    size_t target_count;
    fan_t *fan; // What serves them, if they are many. Or NULL.
    receivers_t outlets;
    receivers_t timekeepers; // The nearest consumers that need its watermark.

    chain_t *chain;
    const plan_node_t *node;
    lane_t lane;
    size_t place;         // Among the chain's contexts.
    size_t lying_changes; // While it is not stirred: the entries that its next snapshot would save.
    port_t *ports;
    receivers_t reject_receivers;
    uint64_t outlet_changes;
    log_limit_t reject_limit;

    int64_t last_time; // TIME_NEVER until every input has ended; then the newest event time.
    int64_t newest_ended_time;
    size_t ended_inputs;
    size_t laggard; // The last of the inputs that were slowest when they were combined.
    bool inputs_are_idle, is_idle, has_ended;
    bool owes_combining;

    struct pollfd watch;
    size_t watch_slot; // Its place in the last chain_watches, or SIZE_MAX.
    int64_t wake_at, polled_at, clock_offset;
    source_stall_t stall;
    vitals_t **awaiters; // The keyed instances downstream of a node that sets its own watermark.
    size_t awaiter_count;
    const plan_node_t **clocks; // Such nodes in other chains, upstream of a keyed one.
    size_t clock_count;
    bool is_resting, is_congested, is_draining, holds_epoch;
    unsigned staging;

    int64_t rows_sampled;
    bool says_idle; // In the last notice that said either.

    state_table_t *keys; // Its first table.
    state_t *state;
    key_cap_t *cap;  // NULL without `max_keys`.
    state_t *alarms; // NULL unless it has asked for them.
    buffer_t saved;  // What the store has of the operator's own state.
    int64_t saved_watermark;

    state_t *states[3]; // Those that it has in its chain's list.
    size_t state_count;
    bool is_handed_on;
};

struct chain {
    const host_t *host;
    arena_t arena;
    context_t **contexts; // In the plan's order.
    size_t context_count;
    context_t **by_node;
    uint64_t *stirred;    // A bit for each context.
    size_t lying_changes; // Of the others.
    bool has_chores;
    unsigned pressure; // The budget's, when it last looked.
    state_t **states;
    size_t state_count;
    fan_t **fans; // Upstream first, and so those of inlets before the others.
    size_t fan_count, inlet_fan_count;
    const context_t *last_in_fan; // If the last inlet joined one.

    unsigned brakes;
    size_t congested_count;
    tocsin_error_t failure;

    buffer_t bequests;
    batch_t delivered_bequests; // Their deletion, for the next snapshot.
    snapshot_t snapshot;
    unsigned staging; // Of all its contexts.
    bool expects_marker, is_snapshotting, is_stopping;
    size_t saved_count; // The states whose part of the snapshot is whole.
};

static inline bool context_is(const context_t *self, unsigned traits) {
    return self->node->traits & traits;
}

void chain_deliver_bequests(chain_t *self, int64_t now);
void chain_level_fans(chain_t *self);
// An input as a receiver.
receiver_t port_receiver(port_t *self);
void port_deliver(const port_t *self, const record_t *record);
void port_notify(port_t *self, const notice_t *notice);
// Works out its watermark, and whether it is idle, from its inputs'.
void context_combine(context_t *self);
// Every input has ended: fires what is due, ends the operator and says so downstream.
void context_finish(context_t *self);
// Between its callbacks, when `is_unsettled` is set: brings its state within bounds.
void context_settle_state(context_t *self);
bool context_restore_state(context_t *self, tocsin_error_t *err);
void context_close_state(context_t *self);
// Moves its states from its chain's list to another's, or to none.
void context_move_states(context_t *self, chain_t *to);
bool context_restore_own(context_t *self, store_t *store, tocsin_error_t *err);
// Adds what a snapshot holds of it beside its tables.
void context_save_own(context_t *self, batch_t *batch);
// As it is before its operator opens: all but its wiring.
void context_clear(context_t *self);
// Tells the sources upstream about its earliest deadline.
void context_publish_deadline(context_t *self);
