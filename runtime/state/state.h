// One operator instance's keyed state: tables of entries, each with at most one deadline in event time.
//
// An entry is the operator's own struct, allocated here. A pointer to one is good until the entry is removed or
// the operator's callback returns, so that an entry can leave memory between calls. It is read back when it is wanted.
#pragma once

#include "runtime/key.h"
#include "runtime/pack.h"
#include "runtime/state/budget.h"
#include "runtime/time/clock.h"

typedef struct state state_t;
typedef struct state_table state_table_t;

// `owner` is the operator. `save` may be called at any time that the operator is not running, and from within
// state_change, state_touch and state_remove; it must not use scratch memory that the caller may be holding.
typedef struct {
    void (*save)(void *owner, const void *entry, buffer_t *out);
    // Fills a zeroed entry, and copies what it keeps. Damage is reported through `in->failed`.
    void (*load)(void *owner, void *entry, unpacker_t *in);
    // Optional: frees what the entry points to. It also gets an entry whose load failed half way.
    void (*release)(void *owner, void *entry);
    // Optional: the watermark has reached the entry's deadline, which is now cleared. The entry may be changed.
    void (*fire)(void *owner, void *entry, int64_t deadline);

    // Its entries may leave memory, and a start does not wait for them. `load` then runs at any call here that finds
    // an entry, under the rules of `save`. Otherwise the whole table is loaded at the start, and stays.
    bool spills;
    // Optional: the bytes that the entry points to, by memory_weight. It may get a zeroed entry.
    size_t (*weigh)(void *owner, const void *entry);
    // Optional: a set of up to STATE_MARKS bits, which follow from what `save` writes. Each is counted in the store.
    unsigned (*marks)(const void *entry);
    // Optional, for an operator's first table: removes the entry, to stay within `max_keys`.
    void (*evict)(void *owner, const void *entry);
} state_class_t;

// An entry with the last mark is exempt from `max_keys`, and does not count towards it.
enum { STATE_MARKS = 4, STATE_MARK_EXEMPT = STATE_MARKS - 1 };

// For a table whose entries are only their keys.
void state_save_nothing(void *owner, const void *entry, buffer_t *out);
void state_load_nothing(void *owner, void *entry, unpacker_t *in);

// The first `routed` bytes are the key of the node's key columns, which decides the key group. What follows tells
// apart the entries that one key has in a table: a window's start, a chunk's number.
typedef struct {
    text_t bytes;
    size_t routed;
} state_key_t;

static inline state_key_t state_key(text_t bytes) {
    return (state_key_t){bytes, bytes.size};
}

// To read. NULL if there is none.
const void *state_find(state_table_t *table, state_key_t key);
// To change: finds the entry, or makes a zeroed one. `created_p` may be NULL.
void *state_touch(state_table_t *table, state_key_t key, bool *created_p);
// To change an entry that was found. Call it before the change, so that a snapshot under way can save it first.
void *state_change(state_table_t *table, const void *entry);
void state_remove(state_table_t *table, const void *entry);
state_key_t state_key_of(const state_table_t *table, const void *entry);
// Replaces the deadline of an entry that is being changed. TIME_NEVER clears it. Deadlines fire in the order of
// time, then table, then key bytes, so the order does not depend on restarts.
void state_schedule(state_table_t *table, void *entry, int64_t deadline);
int64_t state_deadline_of(const state_table_t *table, const void *entry);
size_t state_count(const state_table_t *table);
// Before any change: how many entries have the mark with that bit number, and how many are in that key group.
size_t state_restored_marks(const state_table_t *table, unsigned bit);
size_t state_restored_in_group(const state_table_t *table, unsigned group);

// Visiting. A visitor may change or remove the entry that it is given, and adds none to its table. Entries may leave
// memory between visits, so the caller holds no pointer to one, but for an entry whose deadline is firing.

typedef void state_visitor_t(void *self, const void *entry);

// Each entry once, in no order.
void state_each(state_table_t *table, state_visitor_t *visit, void *self);
// In the order of key bytes.
void state_each_in_order(state_table_t *table, state_visitor_t *visit, void *self);
// Only those that are in memory.
void state_each_resident(state_table_t *table, state_visitor_t *visit, void *self);
// For a start. `terms` are the settings that deadlines are worked out from. Visits each entry if they are not those
// that the entries were stored under. `visit` may be NULL, where they call for no change.
void state_retime(state_table_t *table, const int64_t *terms, size_t count, state_visitor_t *visit, void *self);

// A walk in steps, between which the table may change: an entry that is there throughout is visited once, and none
// twice. A zeroed one is at the start.
typedef struct {
    bool is_over;
    struct walk_progress *progress;
} state_walker_t;

// Visits under 200 entries. False after the last slice.
bool state_walk(state_table_t *table, state_walker_t *walker, state_visitor_t *visit, void *self);
// The entry that the walk has reached. NULL if that has gone, or if a bounded search has not found the next.
const void *state_walk_entry(state_table_t *table, state_walker_t *walker);
void state_walk_on(state_walker_t *walker);
// Leaves it at the start.
void state_walker_free(state_walker_t *walker);

// The rest is for the runtime.

// `node` prefixes the stored keys. State that is not `durable` takes no snapshots.
state_t *state_new(const char *node, bool durable);
// A further state of a node, stored apart from its first under a stored_kind_t.
state_t *state_new_apart(const char *node, char kind, bool durable);
void state_destroy(state_t **self_p);
// Before tables are added. State that is not durable spills to the budget's scratch store.
void state_set_budget(state_t *self, budget_t *budget, lane_t lane);
// `fail` is told once of an entry that cannot be read or written. From then on entries may seem to be missing.
void state_on_failure(state_t *self, void (*fail)(void *listener, const tocsin_error_t *failure), void *listener);
// Tables are stored under the order in which they were added.
state_table_t *state_add_table(state_t *self, const state_class_t *kind, size_t entry_size, void *owner);
// `observe` is told of each entry of the table that is found, or is about to be changed or removed. It may find others.
typedef void state_observer_t(void *self, state_key_t key, bool changes);
void state_observe(state_table_t *table, state_observer_t *observe, void *observer);
// Takes up the key groups of one lane, in a time that does not grow with the tables that spill. It first undoes what
// was written ahead of an epoch that never committed, so no instance of the node may be running on that store.
bool state_restore(state_t *self, store_t *store, lane_t lane, tocsin_error_t *err);
// The entries of the first table, which is where an operator keeps its keys.
size_t state_key_count(const state_t *self);
// An estimate.
size_t state_memory_size(const state_t *self);
// The entries that are only in the store.
size_t state_cold_count(const state_t *self);

// Lends a flag that is set when state_settle has work to do. The runtime may set it too.
bool *state_unsettled(state_t *self);
// Between an operator's callbacks: evicts what is over the budget.
void state_settle(state_t *self);
// A slice of the work that no record waits for, such as reading the store after a start. True if there is more.
bool state_tend(state_t *self);

// Lends a value that is kept no later than the earliest deadline. It is TIME_NEVER only if there is none.
const int64_t *state_next_deadline(const state_t *self);
// Fires the first deadline at that time, or else finds that there is none and moves the time on.
void state_fire_next(state_t *self);
// No deadline that was restored is later than this.
int64_t state_latest_restored(const state_t *self);

// The entries changed or removed since the last snapshot began.
size_t state_change_count(const state_t *self);
// Takes constant time. From now until state_continue_snapshot returns true, the state as it is now is written to
// `batch`: in slices, and an entry about to change first. The snapshot before it has committed.
void state_begin_snapshot(state_t *self, batch_t *batch);
// Saves about `bytes` more. True once the snapshot is whole, or if none is under way.
bool state_continue_snapshot(state_t *self, size_t bytes);
// The store has the last snapshot, so its entries may leave memory.
void state_committed(state_t *self);
