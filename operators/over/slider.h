// Private to operators/over: one aggregate of one key, following its frame. None of it is stored.
#pragma once

#include "operators/over/summary.h"

// A cursor is the state of one span. A large state, such as a set, is too dear to merge for each row, so it is moved
// instead: only where that is exact. Stragglers have their own, so that a sender that lags steadily moves neither far.
enum { CURSOR_NEWEST, CURSOR_STRAGGLER, CURSOR_COUNT };

// A zeroed slider is ready.
typedef struct {
    summary_t *summary;
    struct cursor *cursors; // NULL, or CURSOR_COUNT of them.
} slider_t;

typedef struct {
    span_t span;
    const void *base; // The state of what came before the span, or NULL.
    bool is_straggler;
} slider_query_t;

// Lends the state of a frame. It may be `scratch`, which is passed in empty.
const void *slider_state(slider_t *self, const trail_t *trail, const measure_t *measure, slider_query_t query,
                         void *scratch);

// A cell was inserted at that position.
void slider_note_insert(slider_t *self, int64_t position);
// An input row was added to the cell at that position, new or not.
void slider_note_row(slider_t *self, const measure_t *measure, int64_t position, const value_t *row);
// An input row went straight to the base of a history with no cells.
void slider_note_base(slider_t *self, const measure_t *measure, const value_t *row);
// The cells before that position are about to be dropped. If there is a base, this adds them to it.
void slider_leave(slider_t *self, const trail_t *trail, const measure_t *measure, int64_t position, void *base);
size_t slider_weigh(const slider_t *self, const measure_t *measure);
void slider_free(slider_t *self, const measure_t *measure);
