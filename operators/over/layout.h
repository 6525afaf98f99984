// Private to operators/over: what a node keeps for each key, worked out from its calls.
//
// A track is a list of cells in time order, each a row or a bucket. One holds the rows of every bounded frame and lag,
// and one their buckets. Each unbounded frame has its own, whose cells leave for an accumulator, and so has each lag
// that ignores NULLs. Which calls share a track depends on no length, so editing one leaves stored state readable.
#pragma once

#include "operators/aggregates/accumulator.h"
#include "operators/over/over.h"
#include "runtime/state/editions.h"

typedef enum {
    METHOD_LAG,
    METHOD_ROW_NUMBER,
    METHOD_COUNT,  // count(*) of rows: the distance between the frame's ends.
    METHOD_TREE,   // Merges summaries.
    METHOD_CURSOR, // Moves one large state along with the frame.
} over_method_t;

// A call, as its track answers it.
typedef struct {
    over_method_t method;
    const over_call_t *call;
    frame_t frame;
    bool repeats_frame; // The track's previous measure has the same one.
    size_t output;
    aggregate_call_t stored; // With the columns of a cell.
    int lag_column;          // Of a cell.
    size_t bucket_offset;    // Of its state in a bucket.
    size_t scratch_offset;   // Of the state that its answer is put together in.
    size_t slider_offset;    // In a key's entry.
    size_t base_offset;      // In a key's entry, on a running track: the state of the cells that have left.
    size_t finger;           // This one follows the frame's start, and the next its end.
} measure_t;

// A track's fingers remember where searches ended. These are its own; its measures' come after.
enum { FINGER_ROW, FINGER_SETTLED, FINGER_EXPIRED, FINGER_SCAN, FINGER_MEASURES };

typedef struct {
    size_t index;
    int64_t resolution; // 0 if its cells are rows.
    int required;       // It takes only rows with a value in this input column. Or -1.
    bool is_running;    // Its frame is unbounded.
    int64_t rows_kept;  // How many rows at or before the watermark it keeps,
    int64_t time_kept;  // and how long before it; -1 without a RANGE frame.

    int *columns; // The input's columns that a row keeps.
    const type_t **types;
    size_t column_count;
    bool borrows; // Some column is text, or nested.
    size_t cell_size;

    measure_t *measures;
    size_t measure_count;
    size_t history_offset; // In a key's entry.
    size_t first_field;    // Among the layout's.
} track_t;

typedef struct {
    over_spec_t spec;
    const schema_t *input;
    track_t *tracks;
    size_t track_count;
    edition_wish_t *fields; // All that is stored: see recast.h.
    size_t field_count;
    size_t entry_size;
    size_t scratch_size;
    int64_t reach;   // No RANGE frame needs a row for longer than this.
    bool range_only; // So a key ends with its frames.
} over_layout_t;

extern const operator_t over_operator;

static inline bool measure_has_state(const measure_t *self) {
    return self->method == METHOD_TREE || self->method == METHOD_CURSOR;
}

static inline const accumulator_t *measure_accumulator(const measure_t *self) {
    return aggregate_accumulator(self->stored.aggregate);
}

// Adds the rows of `later` to `state`.
static inline void measure_merge(const measure_t *self, void *state, const void *later) {
    measure_accumulator(self)->merge(self->stored.aggregate, state, later);
}

// Adds a row of the node's input.
static inline void measure_add_input(const measure_t *self, void *state, const value_t *row) {
    accumulator_apply(&self->call->call, measure_accumulator(self)->add, state, row);
}
