// A cell holds the aggregates of some rows: of a group, a pane or a session. A zeroed one has no rows.
#pragma once

#include "operators/aggregates/accumulator.h"
#include "runtime/record.h"
#include "runtime/state/editions.h"

// Each call's state follows it.
typedef struct {
    int64_t sequence; // Of its last row among the rows of its entry, from 1.
    int64_t time;     // That row's event time.
    int64_t newest;   // The greatest event time.
} cell_t;

typedef struct {
    const aggregate_call_t *calls;
    size_t call_count;
    const size_t *offsets;
    size_t size;          // Of a cell with its states.
    bool is_flat;         // No state points to memory of its own.
    editions_t *editions; // Of one instance, to save and load.
} cell_layout_t;

typedef enum { CELL_SMALL = 1, CELL_LARGE = 2, CELL_WHOLE = CELL_SMALL | CELL_LARGE } cell_part_t;

cell_layout_t cell_layout(const aggregate_call_t *calls, size_t count, arena_t *arena);

static inline void cell_note(cell_t *self, int64_t sequence, int64_t time) {
    self->newest = self->sequence ? time_max(self->newest, time) : time;
    self->sequence = sequence;
    self->time = time;
}

static inline void cell_add(const cell_layout_t *layout, cell_t *self, const record_t *record, int64_t sequence) {
    cell_note(self, sequence, record->time);
    for (size_t i = 0; i < layout->call_count; i++) {
        const aggregate_call_t *call = &layout->calls[i];
        accumulator_apply(call, call->aggregate->accumulator.add, (char *)self + layout->offsets[i], record->values);
    }
}

// For cells that will be merged: `rank` is the row's place in the order that first(), last() and the like see.
void cell_add_ranked(const cell_layout_t *layout, cell_t *self, const record_t *record, int64_t sequence, int64_t rank);
// Merges the states that are small, or the others, or all.
void cell_merge(const cell_layout_t *layout, cell_t *self, const cell_t *later, cell_part_t part);
bool cell_has_large_part(const cell_layout_t *layout);
// Fills in a value for each call. Returns the first call that failed, with the reason in `eval`, or NULL.
const aggregate_call_t *cell_results(const cell_layout_t *layout, const cell_t *self, value_t *results, eval_t *eval);
void cell_save(const cell_layout_t *layout, const cell_t *self, buffer_t *out);
void cell_load(const cell_layout_t *layout, cell_t *self, unpacker_t *in);
// For another thread of this process, which receives it into an empty cell.
void cell_send(const cell_layout_t *layout, const cell_t *self, buffer_t *out);
void cell_receive(const cell_layout_t *layout, cell_t *self, text_t bytes);
// The bytes that it points to.
size_t cell_weigh(const cell_layout_t *layout, const cell_t *self);
// Frees what it points to, and zeroes it.
void cell_clear(const cell_layout_t *layout, cell_t *self);
