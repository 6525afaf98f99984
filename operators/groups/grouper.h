// The GROUP BY operator, in two halves. A shape decides which cells a row goes into and when they close: direct.c,
// panes.c and sessions.c. output.c decides when a row comes out, whatever the shape.
#pragma once

#include "operators/groups/cell.h"
#include "operators/groups/window.h"

typedef struct grouper grouper_t;

// How every shape's entry starts. A cell has a change that is yet to be emitted if its sequence is above `emitted`.
typedef struct {
    int64_t sequence;
    int64_t emitted;
} tally_t;

typedef struct {
    const char *name;  // In the signature, since each shape stores something else.
    size_t entry_size; // Without the one cell that follows an entry.
    // The owner is the grouper. `fire` closes windows if they close, and else applies the ttl.
    state_class_t state;
    // `time` is that of the window's column, if there is one.
    void (*add)(grouper_t *self, const record_t *record, int64_t time);
    // In append mode: adds a cell of rows that are not late, of the key in `self->key`. It may renumber them.
    void (*absorb)(grouper_t *self, span_t span, cell_t *rows);
    // Emits an entry's open groups whose sequence is above `since`, earliest first.
    void (*emit)(grouper_t *self, tally_t *entry, int64_t since);
    // Lends the entry's first open group that starts at or after `from`, and sets its span; or NULL. The caller then
    // clears `self->merged`. An entry of one group ignores `from`.
    const cell_t *(*find_open)(grouper_t *self, tally_t *entry, int64_t from, span_t *span);
    // When the ttl next forgets one of its groups. NULL for a shape that never has a ttl.
    int64_t (*expiry)(const grouper_t *self, const tally_t *entry);
} group_shape_t;

extern const group_shape_t group_direct, group_panes, group_sessions;

typedef struct {
    group_spec_t spec; // With no ttl if windows close.
    const schema_t *input;
    const group_shape_t *shape;
    cell_layout_t layout;
    const edition_wish_t *fields; // For each call.
    int64_t reach;
    bool closes;    // The watermark closes windows, and rows can be late.
    bool is_eager;  // Update mode with no trigger.
    bool rounds;    // An aggregate's result depends on the order in which cells are merged.
    bool is_global; // One group, which exists with no rows.
} group_config_t;

struct grouper {
    group_config_t config;
    context_t *ctx;
    editions_t editions;
    state_table_t *entries;
    state_table_t *changed; // In update mode, the keys of the entries that wait for the trigger.
    buffer_t key;
    span_t recent;                // The last tumbling window or pane that a row fell in, which saves a division.
    span_t closing;               // From one window's end to the next, around the watermark.
    int64_t closed_by, closed_at; // The last watermark that closed a window, and the wall clock then.
    cell_t *merged;               // Scratch.
    eval_t eval;
    value_t *row;

    int64_t oldest_change; // The earliest time of a change that waits for the trigger, or TIME_NEVER.
    int64_t table_time;    // In complete mode, the time of the newest change.
    bool is_armed;         // The trigger's time has been asked for.
    bool has_started;
};

extern const operator_t group_operator;

// For shapes

// Puts the row's key in `self->key`.
static inline void grouper_encode_key(grouper_t *self, const record_t *record) {
    key_of_row(&self->key, self->config.input, record->values, self->config.spec.keys);
}

// `self->key`, of which the key columns take `size` bytes.
static inline state_key_t grouper_key(const grouper_t *self, size_t size) {
    return (state_key_t){buffer_text(&self->key), self->config.spec.mode == OUTPUT_COMPLETE ? 0 : size};
}

// Windows that end at or before this have closed.
static inline int64_t grouper_closed_until(const grouper_t *self) {
    return self->config.closes ? context_watermark(self->ctx) : TIME_MIN;
}

// Makes an entry's deadline no later than this.
static inline void grouper_due_by(grouper_t *self, void *entry, int64_t deadline) {
    if (deadline < state_deadline_of(self->entries, entry))
        state_schedule(self->entries, entry, deadline);
}

// The ttl counts from no earlier than the watermark, so that a key whose clock lags lives while it keeps sending.
static inline void grouper_keep_alive(const grouper_t *self, cell_t *cell) {
    if (self->config.spec.ttl != TIME_NEVER)
        cell->newest = time_max(cell->newest, context_watermark(self->ctx));
}

// Merges rows that are numbered from 1 into a cell of the entry, as its latest.
static inline void grouper_merge_latest(const grouper_t *self, tally_t *entry, cell_t *cell, cell_t *rows) {
    rows->sequence = entry->sequence += rows->sequence;
    cell_merge(&self->config.layout, cell, rows, CELL_WHOLE);
}

void grouper_reject_late(grouper_t *self, const record_t *record, int64_t end);
// Outside append mode: the record has just been added to this cell of the entry. `span` is read if it `is_eager`.
void grouper_changed(grouper_t *self, tally_t *entry, const cell_t *cell, span_t span, const record_t *record);
// A group is about to leave the state. Its row comes out if that is still owed.
void grouper_retire(grouper_t *self, const tally_t *entry, const cell_t *cell, span_t span);
void grouper_emit(grouper_t *self, const tally_t *entry, const cell_t *cell, span_t span);
// Removes an entry whose groups have all retired.
void grouper_remove(grouper_t *self, const tally_t *entry);
void grouper_save_tally(const tally_t *entry, buffer_t *out);
void grouper_load_tally(tally_t *entry, unpacker_t *in);
// Loads a cell of an entry whose tally is loaded.
void grouper_load_cell(grouper_t *self, const tally_t *entry, cell_t *cell, unpacker_t *in);

// For the operator

// For `max_keys`. Only a change that waits for the trigger comes out: any other row would be of a part of its group.
void grouper_evict(void *object, const void *entry);
void grouper_emit_table(grouper_t *self);
void grouper_emit_changes(grouper_t *self);
void grouper_emit_rest(grouper_t *self);
void grouper_arm_trigger(grouper_t *self);
const exhibit_t *grouper_exhibit(const plan_node_t *node, arena_t *arena);
