// Private to operators/over: one aggregate over any run of a history's cells, without ever taking a row back.
//
// A run is the end of one chunk, some whole chunks, and the start of another. Each part is cached, so a frame that
// slides costs a few merges a row, and a tree over the chunks serves a straggler in logarithmic time. The order of
// the merges depends only on where chunks end and how they are numbered, which is stored. So nothing here is stored,
// and a restart changes no bit of a result.
#pragma once

#include "operators/over/history.h"

// NULL is a summary with nothing cached.
typedef struct summary summary_t;

// The positions from `from` up to but not including `to`.
typedef struct {
    int64_t from, to;
} span_t;

// Adds the span's cells to `state`.
void summary_fold(summary_t **self_p, const trail_t *trail, const measure_t *measure, span_t span, void *state);
void summary_note_change(summary_t **self_p, const trail_t *trail, const measure_t *measure, history_change_t change);
// Cells were dropped, from a history whose first chunk had that number.
void summary_note_drop(summary_t **self_p, const trail_t *trail, const measure_t *measure, int64_t first_number);
size_t summary_weigh(summary_t *self, const measure_t *measure);
void summary_destroy(summary_t **self_p, const measure_t *measure);
