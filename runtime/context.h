// What an operator instance may ask of the runtime.
#pragma once

#include "runtime/host.h"
#include "runtime/state/state.h"

const host_t *context_host(const context_t *self);
// In the host's plan. After a reload it may not be the one that the instance was opened with.
const plan_node_t *context_node(const context_t *self);
lane_t context_lane(const context_t *self);
vitals_t *context_vitals(const context_t *self);
// The wall clock, or the virtual one.
int64_t context_now(const context_t *self);

// Rows and time

// Runs the record through everything fused downstream before it returns.
void context_emit(context_t *self, const record_t *record);
// Of a keyed operator, or one with `hold`: how far its inputs have come. While a deadline fires, it is that deadline
// or later.
int64_t context_watermark(const context_t *self);
// The same, or later: where idle sources would put it now, were anything waiting for them.
int64_t context_present(const context_t *self);
// Of an operator with `hold`.
bool context_inputs_are_idle(const context_t *self);
// For an operator that sets its own watermark. One that is not ahead of the last is ignored.
void context_advance(context_t *self, int64_t watermark);
// Sends a notice of its own. After NOTICE_END a source is not polled again, but still takes part in epochs.
void context_notify(context_t *self, const notice_t *notice);
// For an operator whose watermark is now the wall clock plus `offset`: it is polled when that reaches a deadline
// downstream, so that it can advance with no tick. TIME_NEVER turns this off.
void context_follow_clock(context_t *self, int64_t offset);
// Whether any operator downstream has a deadline.
bool context_is_awaited(const context_t *self);

// Faults

typedef enum {
    REJECT_DECODE,
    REJECT_TOO_LARGE,
    REJECT_FUTURE,
    REJECT_LATE,
    REJECT_EVALUATE,
    REJECT_DELIVER,
} reject_reason_t;

// Makes a dead letter: counted, logged at a limited rate, and sent to `_dead_letters`. `position` may be NULL.
void context_reject(context_t *self, reject_reason_t reason, const char *error, const char *position, text_t raw);
// The same, with the row as JSON for `raw`.
void context_reject_row(context_t *self, reject_reason_t reason, const char *error, const schema_t *schema,
                        const value_t *row);
// Stops the job with this message, after the node's name. No later epoch commits. The first failure wins.
PRINTF_LIKE(2) void context_fail(context_t *self, const char *format, ...);
// The same, keeping the error's code.
void context_fail_with(context_t *self, const tocsin_error_t *err);
// Whether any operator of its chain has.
bool context_has_failed(const context_t *self);

// Waiting

// Polls the operator when the descriptor has any of these poll(2) events. It has one watch; -1 clears it.
void context_watch(context_t *self, int descriptor, short events);
// Polls the operator once at that time, which replaces any earlier request. TIME_MIN is as soon as possible, and
// TIME_NEVER cancels.
void context_wake_at(context_t *self, int64_t time);
// A sink that is over its bound says so, and its chain takes no more input until it says otherwise.
void context_set_congested(context_t *self, bool congested);
// A source checks this between records, and returns from `poll` when it is true: the chain is congested, paused or
// has failed. If it has input left it asks to be woken at once, which happens when the chain can go on.
bool context_must_yield(const context_t *self);
// Whether the job's sources have been told to read no more, as at a stop. Only what its pipes hold can still come.
bool context_is_paused(const context_t *self);
// Whether that is for good.
bool context_is_stopping(const context_t *self);
// A stretch in which a source had to yield, and so read nothing.
typedef struct {
    int64_t since;  // TIME_NEVER if there was none.
    bool was_pause; // Else it was backpressure alone.
} source_stall_t;
// The one since the source's last poll. A poll comes as soon as it is over.
source_stall_t context_stall(const context_t *self);
// Whether that is for a reload, which keeps what `snapshot` writes even if the job has no store.
bool context_is_frozen(const context_t *self);
// Whether a reload has taken the state of this instance, which is about to be closed, for another.
bool context_is_handed_on(const context_t *self);
// A source has taken its backlog. It is not polled again, but has not ended, so nothing is flushed.
void context_rest(context_t *self);
// While this is set a job whose input has ended keeps running, for up to the plan's drain_timeout.
void context_set_draining(context_t *self, bool draining);

// State

// Only in `open`. `owner` is given to the class's functions.
state_table_t *context_table(context_t *self, const state_class_t *kind, size_t entry_size, void *owner);
// Only in `open`, after the first table: a second state, whose deadlines are on the wall clock. The operator
// adds its tables, and asks to be woken for its next deadline.
state_t *context_alarms(context_t *self);
// Fires up to `most` of those that are due, and after each the event-time deadlines that it has made due.
void context_ring_alarms(context_t *self, int64_t now, size_t most);
// Brings the second state within its budget, once the operator holds no entry of it.
void context_settle_alarms(context_t *self);
// In `record`, of an operator that has guards: the row's key is now at rest, so that rows of it which fail the guards
// may be summed up in a later `catch_up`. Until then it gets them all.
void context_set_at_rest(context_t *self);
// The same of every key, until its next row: it has no entries, and such rows would make none.
void context_set_all_at_rest(context_t *self);
// Ends a key's rest, and calls `catch_up` at once. Call it before a key's deadline is acted on, or its entry is shown.
void context_rouse(context_t *self, text_t key);
// Only in `open`: what `snapshot` last wrote. Empty on a first run.
text_t context_restored(const context_t *self);
// In `snapshot`: what the epoch will write.
batch_t *context_epoch_batch(context_t *self);
// In `snapshot`: the descriptor is synced, off this thread, before the epoch commits. It may be closed meanwhile.
void context_sync(context_t *self, int descriptor);
// In `snapshot`, set this to keep the epoch from committing while rows from before the marker are still on their
// way out. Records keep flowing meanwhile. Clear it once they are handed over.
void context_set_epoch_held(context_t *self, bool held);

// Of a sink that stores its rows in an epoch, and publishes them once that has committed.
typedef enum {
    STAGING_WANTS_EPOCH = 1 << 0, // The next should not wait for its time.
    STAGING_STORED = 1 << 1,      // Its last snapshot holds rows, so a job that is ending takes another epoch,
    STAGING_PUBLISHING = 1 << 2,  // but not until this clears.
} staging_t;

// A set of staging_t. `snapshot` must leave it true of the epoch under way.
void context_set_staging(context_t *self, unsigned staging);
// Whether an epoch's marker is on its way. It comes behind the rows in the pipes, so never to a congested chain.
bool context_expects_marker(const context_t *self);
