#include "operators/over/slider.h"

#include "runtime/memory.h"

#include <stdlib.h>

// Most keys of a scan or a flood have a row or two, and are not worth a cursor.
enum { FEW_CELLS = 4 };

typedef struct cursor {
    span_t span;
    void *state; // NULL if it is not in use.
} cursor_t;

static void cursor_free(cursor_t *self, const measure_t *measure) {
    if (self->state)
        accumulator_clear(measure->stored.aggregate, self->state);
    free(self->state);
    self->state = NULL;
}

size_t slider_weigh(const slider_t *self, const measure_t *measure) {
    size_t bytes = summary_weigh(self->summary, measure) + memory_weight(self->cursors);
    for (size_t i = 0; self->cursors && i < CURSOR_COUNT; i++) {
        const void *state = self->cursors[i].state;
        bytes += state ? memory_weight(state) + accumulator_weigh(measure->stored.aggregate, state) : 0;
    }
    return bytes;
}

void slider_free(slider_t *self, const measure_t *measure) {
    summary_destroy(&self->summary, measure);
    for (size_t i = 0; self->cursors && i < CURSOR_COUNT; i++)
        cursor_free(&self->cursors[i], measure);
    free(self->cursors);
    self->cursors = NULL;
}

static void add_span(const trail_t *trail, const measure_t *measure, span_t span, void *state) {
    for (int64_t position = span.from; position < span.to; position++)
        cell_add_to(history_cell(trail, position, FINGER_SCAN), trail->track, measure, state);
}

static void remove_span(const trail_t *trail, const measure_t *measure, span_t span, void *state) {
    for (int64_t position = span.from; position < span.to; position++)
        accumulator_apply(&measure->stored, measure_accumulator(measure)->remove, state,
                          history_cell(trail, position, measure->finger)->values);
}

static void fill(slider_t *self, const trail_t *trail, const measure_t *measure, slider_query_t query, void *state) {
    if (query.base)
        measure_merge(measure, state, query.base);
    if (measure->method == METHOD_CURSOR && !trail->track->resolution)
        add_span(trail, measure, query.span, state);
    else
        summary_fold(&self->summary, trail, measure, query.span, state);
}

// A bucket cannot be taken back.
static bool is_worth_moving(const cursor_t *self, const trail_t *trail, slider_query_t query) {
    span_t from = self->span;
    span_t to = query.span;
    if (trail->track->resolution)
        return from.from == to.from && from.to <= to.to;
    return query.base || llabs(to.from - from.from) + llabs(to.to - from.to) <= to.to - to.from;
}

static void cursor_move(cursor_t *self, const trail_t *trail, const measure_t *measure, span_t to) {
    add_span(trail, measure, (span_t){to.from, self->span.from}, self->state);
    add_span(trail, measure, (span_t){self->span.to, to.to}, self->state);
    remove_span(trail, measure, (span_t){self->span.from, to.from}, self->state);
    remove_span(trail, measure, (span_t){to.to, self->span.to}, self->state);
}

const void *slider_state(slider_t *self, const trail_t *trail, const measure_t *measure, slider_query_t query,
                         void *scratch) {
    int64_t length = query.span.to - query.span.from;
    if (query.base && length == 0)
        return query.base;
    bool is_slight = !self->cursors && !query.base && !trail->track->resolution && length <= FEW_CELLS;
    if (measure->method == METHOD_TREE || is_slight) {
        fill(self, trail, measure, query, scratch);
        return scratch;
    }
    if (!self->cursors)
        self->cursors = memory_zalloc(CURSOR_COUNT, sizeof *self->cursors);
    cursor_t *cursor = &self->cursors[query.is_straggler ? CURSOR_STRAGGLER : CURSOR_NEWEST];
    if (cursor->state && is_worth_moving(cursor, trail, query)) {
        cursor_move(cursor, trail, measure, query.span);
    } else {
        if (!cursor->state)
            cursor->state = memory_zalloc(1, measure_accumulator(measure)->size);
        accumulator_clear(measure->stored.aggregate, cursor->state);
        fill(self, trail, measure, query, cursor->state);
    }
    cursor->span = query.span;
    return cursor->state;
}

void slider_note_insert(slider_t *self, int64_t position) {
    for (size_t i = 0; self->cursors && i < CURSOR_COUNT; i++) {
        span_t *span = &self->cursors[i].span;
        span->to += position < span->to;
        span->from += position < span->from;
    }
}

void slider_note_row(slider_t *self, const measure_t *measure, int64_t position, const value_t *row) {
    for (size_t i = 0; self->cursors && i < CURSOR_COUNT; i++) {
        const cursor_t *cursor = &self->cursors[i];
        if (cursor->state && cursor->span.from <= position && position < cursor->span.to)
            measure_add_input(measure, cursor->state, row);
    }
}

void slider_note_base(slider_t *self, const measure_t *measure, const value_t *row) {
    for (size_t i = 0; self->cursors && i < CURSOR_COUNT; i++) {
        cursor_t *cursor = &self->cursors[i];
        if (cursor->state)
            measure_add_input(measure, cursor->state, row);
        cursor->span = (span_t){cursor->span.from + 1, cursor->span.to + 1};
    }
}

void slider_leave(slider_t *self, const trail_t *trail, const measure_t *measure, int64_t position, void *base) {
    if (base)
        add_span(trail, measure, (span_t){trail->history->begin, position}, base);
    for (size_t i = 0; self->cursors && i < CURSOR_COUNT; i++) {
        cursor_t *cursor = &self->cursors[i];
        if (!cursor->state || cursor->span.from >= position)
            continue;
        if (base)
            add_span(trail, measure, (span_t){cursor->span.to, position}, cursor->state);
        else if (trail->track->resolution || cursor->span.to <= position)
            cursor_free(cursor, measure);
        else
            remove_span(trail, measure, (span_t){cursor->span.from, position}, cursor->state);
        cursor->span = (span_t){position, time_max(position, cursor->span.to)};
    }
}
