// A chain is some of a plan's operators, run on one thread and joined by direct calls. It passes records, watermarks
// and notices among them, fires their deadlines and takes their snapshots. An actor runs one between its pipes; a
// test runs a whole plan as one.
#pragma once

#include "runtime/combiner.h"
#include "runtime/context.h"

#include <poll.h>

typedef struct chain chain_t;

// One chain's share of an epoch.
typedef struct {
    batch_t batch;
    int *descriptors; // To sync and close before the batch is written.
    size_t descriptor_count;
} snapshot_t;

// Building

chain_t *chain_new(const host_t *host);
// Closes the operators. Does nothing if *self_p is NULL.
void chain_destroy(chain_t **self_p);
// Nodes are added in the plan's order, each at most once. An input whose node is in the chain is joined directly,
// unless chain_inlet claims it.
void chain_add(chain_t *self, const plan_node_t *node, lane_t lane);
// Where to push what arrives from elsewhere for that input. Watermarks must not fall. Inputs that take the same rows in
// the same lane, and are named one after another, may share one: the first gets it, and the others an empty one.
receiver_t chain_inlet(chain_t *self, const plan_node_t *node, size_t port);
// Pushes what the combiner of a node's only input has made.
void context_absorb(context_t *self, const summary_t *summary);
// Also sends the node's output to `receiver`: or its dead letters, and then of notices only the END.
void chain_outlet(chain_t *self, const plan_node_t *node, bool rejects, receiver_t receiver);
// Between turns, an outlet that takes no watermarks can be added, and removed by its `self`.
void chain_remove_outlet(chain_t *self, const plan_node_t *node, bool rejects, const void *receiver);
// Makes, in `arena`, the condition of the only rows that an outlet wants; or gives NULL. It may still get others.
typedef const struct expr *outlet_condition_t(void *receiver, arena_t *arena);
// For the outlet of rows that was added last.
void chain_narrow_outlet(chain_t *self, const plan_node_t *node, outlet_condition_t *condition);
// NULL if the node is not in the chain.
context_t *chain_context(const chain_t *self, const plan_node_t *node);
// What the node's `open` returned. Between turns the caller may use it, and the next turn publishes what has changed.
void *chain_instance(chain_t *self, const plan_node_t *node);
// Joins the operators, once every inlet and outlet is there.
void chain_wire(chain_t *self);
// Does that, opens the operators, and restores their state.
bool chain_open(chain_t *self, tocsin_error_t *err);
// Part of that: takes up the rows that an edit has left for its sinks, which the first dispatch delivers.
bool chain_read_bequests(chain_t *self, store_t *store, tocsin_error_t *err);

// Running. A turn is: push input or chain_dispatch, until there is no more; chain_flush; then sleep on
// chain_watches until chain_next_wake.

// Fills at most chain_watch_limit entries, and returns how many.
size_t chain_watches(chain_t *self, struct pollfd *watches);
size_t chain_watch_limit(const chain_t *self);
// When an operator next wants a poll, by the host's clock: TIME_MIN for now, TIME_NEVER for none.
int64_t chain_next_wake(chain_t *self);
// Polls the operators whose time has come or whose descriptor is ready. `watches` is what chain_watches last
// filled, with `revents` set; or NULL for times alone. The first call must precede any input.
void chain_dispatch(chain_t *self, const struct pollfd *watches);
// Has the operators send what they buffer, and publishes their vitals and deadlines.
void chain_flush(chain_t *self);
// A slice of work on state that no record waits for. True if there is more.
bool chain_tend(chain_t *self);
// Optional, once a turn's output is on its way: samples latency, and publishes what only observers need.
void chain_publish_gauges(chain_t *self);

typedef enum {
    CHAIN_BLOCKED = 1 << 0, // What is behind an outlet is full.
    CHAIN_PAUSED = 1 << 1,  // Its sources are to read nothing.
    CHAIN_FROZEN = 1 << 2,  // For a reload: only its sinks are polled.
} chain_brake_t;

void chain_set_brake(chain_t *self, chain_brake_t brake, bool applied);
// Whether it is blocked, has a congested sink or has failed: then push no further record.
bool chain_is_congested(const chain_t *self);
bool chain_has_congested_sink(const chain_t *self);
// The first failure, or NULL.
const tocsin_error_t *chain_failure(const chain_t *self);

// Whether every source, apart from attendants, has ended or is resting.
bool chain_sources_have_ended(const chain_t *self);
void chain_end_attendants(chain_t *self);
// Pauses it for good, once each OPERATOR_PUSHED source has emitted all that it has accepted.
void chain_stop(chain_t *self);
// Whether every operator has ended.
bool chain_has_ended(const chain_t *self);
bool chain_is_draining(const chain_t *self);
// Whether an unhurried sink is draining.
bool chain_awaits_reader(const chain_t *self);

// Epochs

// The entries that the next snapshot would save.
size_t chain_change_count(const chain_t *self);
// What any of its sinks has set with context_set_staging.
unsigned chain_staging(const chain_t *self);
// An epoch has begun elsewhere, and its markers are on their way.
void chain_expect_marker(chain_t *self);
// Call it between records, when the last snapshot has been taken.
void chain_begin_snapshot(chain_t *self);
// Saves about `bytes` more, and says whether there is still more to save.
bool chain_continue_snapshot(chain_t *self, size_t bytes);
// Moves the snapshot to the caller, if one has begun, it is whole and no operator holds the epoch.
bool chain_take_snapshot(chain_t *self, snapshot_t *snapshot);
void chain_committed(chain_t *self);
// Closes the descriptors, and frees the batch.
void snapshot_free(snapshot_t *self);
