// One operator instance's keyed state: tables of entries, each with at most one deadline in event time.
//
// An entry is the operator's own struct, allocated here. A pointer to one is good until the entry is removed or
// the operator's callback returns, so that a clean entry can leave memory between calls.
#pragma once

#include "runtime/key.h"
#include "runtime/pack.h"
#include "runtime/state/store.h"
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
} state_class_t;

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
// Visits each entry once, in no order. The visitor may change or remove the entry that it is given, and adds none.
void state_each(state_table_t *table, void (*visit)(void *self, const void *entry), void *self);
// The same in slices of under 200 entries, between which the table may change: an entry that is there throughout is
// visited once. The cursor starts at zero. False after the last slice.
bool state_walk(state_table_t *table, uint64_t *cursor_p, void (*visit)(void *self, const void *entry), void *self);

// The rest is for the runtime.

// Each key has a place, which lasts as long as the process. Finds the first entry at or after `*place_p`, and sets
// that to its place. NULL if there is none.
const void *state_seek(const state_table_t *table, uint64_t *place_p);

// `node` prefixes the stored keys. State that is not `durable` does not track changes.
state_t *state_new(const char *node, bool durable);
void state_destroy(state_t **self_p);
// Tables are stored under the order in which they were added.
state_table_t *state_add_table(state_t *self, const state_class_t *kind, size_t entry_size, void *owner);
// Loads the key groups of one lane.
bool state_restore(state_t *self, store_t *store, lane_t lane, tocsin_error_t *err);
// The entries of the first table, which is where an operator keeps its keys.
size_t state_key_count(const state_t *self);

// Lends a value that is kept equal to the earliest deadline, or TIME_NEVER.
const int64_t *state_next_deadline(const state_t *self);
void state_fire_next(state_t *self);

// The entries changed or removed since the last snapshot began.
size_t state_change_count(const state_t *self);
// Takes constant time. From now until state_continue_snapshot returns true, the state as it is now is written to
// `batch`: in slices, and an entry about to change first.
void state_begin_snapshot(state_t *self, batch_t *batch);
// Saves about `bytes` more. True once the snapshot is whole, or if none is under way.
bool state_continue_snapshot(state_t *self, size_t bytes);
