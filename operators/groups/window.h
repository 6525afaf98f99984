// The arithmetic of windows. A fixed window starts at `offset` plus a multiple of `slide`.
#pragma once

#include "operators/groups/group.h"
#include "runtime/context.h"

typedef struct {
    int64_t start;
    int64_t end;
} span_t;

// The same windows, with an offset from 0 up to the slide. The functions below need that.
window_spec_t window_normalise(window_spec_t window);
// How far from 1970 a time may be, for no arithmetic on its windows to overflow.
int64_t window_reach(const window_spec_t *window);
// As in `explain` and in signatures: "window(ts, 1m, slide 10s)".
void window_write(const window_spec_t *window, const schema_t *input, buffer_t *out);
void window_reject_far(context_t *ctx, const schema_t *input, const record_t *record);

// Gets a row's time. False if it is in no window: it is NULL, or it is out of reach and now a dead letter.
static inline bool window_time_of(const window_spec_t *window, int64_t reach, context_t *ctx, const schema_t *input,
                                  const record_t *record, int64_t *time_p) {
    value_t time = record->values[window->time];
    *time_p = time.integer;
    if (time.null)
        return false;
    if (time.integer >= -reach && time.integer <= reach)
        return true;
    window_reject_far(ctx, input, record);
    return false;
}

// The start of the last window that starts at or before that time.
static inline int64_t window_last_start(const window_spec_t *window, int64_t time) {
    return floor_divide(time - window->offset, window->slide) * window->slide + window->offset;
}

// The start of the first window that ends after that time.
static inline int64_t window_first_start(const window_spec_t *window, int64_t time) {
    return window_last_start(window, time - window->size) + window->slide;
}

// The stretch around that time in which no window starts or ends. Of tumbling windows, it is one.
static inline span_t window_pane_at(const window_spec_t *window, int64_t time) {
    int64_t start = window_last_start(window, time);
    int64_t cut = start + window->size % window->slide;
    return time < cut ? (span_t){start, cut} : (span_t){cut, start + window->slide};
}
