#include "operators/over/partition.h"

#include "operators/over/slider.h"

static history_t *history_of(const partition_t *self, const track_t *track) {
    return (history_t *)((char *)self + track->history_offset);
}

static slider_t *slider_of(partition_t *self, const measure_t *measure) {
    return (slider_t *)((char *)self + measure->slider_offset);
}

// NULL unless the frame is unbounded.
static void *base_of(const partition_t *self, const measure_t *measure) {
    return measure->base_offset ? (char *)self + measure->base_offset : NULL;
}

static trail_t trail_of(partition_t *self, shelf_t *shelf, size_t index) {
    const track_t *track = &shelf->layout->tracks[index];
    return (trail_t){history_of(self, track), track, shelf};
}

// The time of the cell that would hold a row of that time.
static int64_t cell_time(const track_t *track, int64_t time) {
    if (!track->resolution)
        return time;
    return time < TIME_MIN / 2 ? TIME_MIN : floor_divide(time, track->resolution) * track->resolution;
}

bool partition_open(partition_t *self, shelf_t *shelf) {
    for (size_t i = 0; i < shelf->layout->track_count; i++) {
        trail_t trail = trail_of(self, shelf, i);
        if (trail.history->spine && !history_open(&trail))
            return false;
    }
    return true;
}

// A row of an unbounded frame that nothing can come before need not be kept even for a moment.
static bool add_to_bases(partition_t *self, const trail_t *trail, const over_row_t *row) {
    const track_t *track = trail->track;
    history_t *history = trail->history;
    if (track->rows_kept || track->time_kept >= 0 || row->time > row->horizon || history->begin < history->end)
        return false;
    for (const measure_t *measure = track->measures; measure < track->measures + track->measure_count; measure++)
        if (measure_has_state(measure)) {
            measure_add_input(measure, base_of(self, measure), row->values);
            slider_note_base(slider_of(self, measure), measure, row->values);
        }
    history->begin = ++history->end;
    return true;
}

// `position` follows every cell of the row's time or earlier. Returns the position of the cell that took the row.
static int64_t add_to_cell(partition_t *self, const trail_t *trail, int64_t position, const over_row_t *row) {
    const track_t *track = trail->track;
    int64_t time = cell_time(track, row->time);
    bool is_new = !track->resolution || position == trail->history->begin ||
                  history_cell(trail, position - 1, FINGER_ROW)->time != time;
    position -= !is_new;
    history_change_t change = is_new ? history_insert(trail, position, time, row->values)
                                     : (history_change_t){.place = history_locate(trail, position, FINGER_ROW)};
    cell_t *bucket = track->resolution ? history_change(trail, history_locate(trail, position, FINGER_ROW)) : NULL;
    for (const measure_t *measure = track->measures; measure < track->measures + track->measure_count; measure++) {
        if (!measure_has_state(measure))
            continue;
        slider_t *slider = slider_of(self, measure);
        if (bucket)
            measure_add_input(measure, cell_state(bucket, measure), row->values);
        if (slider->summary)
            summary_note_change(&slider->summary, trail, measure, change);
        if (slider->cursors && is_new)
            slider_note_insert(slider, position);
        if (slider->cursors)
            slider_note_row(slider, measure, position, row->values);
    }
    return position;
}

// The cells that are kept of the frame of the row at `position`.
static span_t frame_span(const trail_t *trail, const measure_t *measure, int64_t position, int64_t time) {
    const track_t *track = trail->track;
    frame_t frame = measure->frame;
    span_t span = {trail->history->begin, position + 1};
    if (!frame.is_range) {
        span = (span_t){time_max(span.from, position - frame.start), span.to - frame.end};
    } else {
        if (!track->is_running)
            span.from = history_search(trail, cell_time(track, time_add(time, -frame.start)), measure->finger);
        // A frame ends before the bucket that holds its end, so that it never has rows from after it.
        if (frame.end) {
            int64_t end = time_add(time, -frame.end);
            span.to = history_search(trail, track->resolution ? cell_time(track, end) : end + 1, measure->finger + 1);
        }
    }
    span.to = time_max(span.from, span.to);
    return span;
}

static value_t lag(const trail_t *trail, const measure_t *measure, int64_t position, const value_t *row) {
    const over_call_t *call = measure->call;
    if (!row) { // For the row after `position`, which has yet to come.
        position -= call->lag.offset - 1;
        bool is_kept = call->lag.offset > 0 && position >= trail->history->begin;
        return is_kept ? history_cell(trail, position, measure->finger)->values[measure->lag_column] : VALUE_NULL;
    }
    if (call->lag.offset == 0)
        return row[call->lag.column];
    if (position - call->lag.offset < trail->history->begin)
        return call->lag.fallback < 0 ? VALUE_NULL : row[call->lag.fallback];
    return history_cell(trail, position - call->lag.offset, measure->finger)->values[measure->lag_column];
}

static value_t aggregate(partition_t *self, const trail_t *trail, const measure_t *measure, slider_query_t query,
                         over_answers_t *answers) {
    void *scratch = answers->states + measure->scratch_offset;
    accumulator_clear(measure->stored.aggregate, scratch);
    query.base = base_of(self, measure);
    const void *state = slider_state(slider_of(self, measure), trail, measure, query, scratch);
    return measure_accumulator(measure)->result(measure->stored.aggregate, state, &answers->eval);
}

static void answer(partition_t *self, const trail_t *trail, int64_t position, const over_row_t *row,
                   over_answers_t *answers) {
    const track_t *track = trail->track;
    slider_query_t query = {.is_straggler = row->is_straggler};
    for (const measure_t *measure = track->measures; measure < track->measures + track->measure_count; measure++) {
        value_t *value = &answers->values[measure->output];
        if (!measure->repeats_frame)
            query.span = frame_span(trail, measure, position, row->time);
        if (measure->method == METHOD_COUNT)
            *value = value_integer(query.span.to - (track->is_running ? 0 : query.span.from));
        else if (measure->method == METHOD_LAG)
            *value = lag(trail, measure, position, row->values);
        else if (measure->method == METHOD_ROW_NUMBER)
            *value = value_integer(position + 1);
        else
            *value = aggregate(self, trail, measure, query, answers);
    }
}

void partition_take(partition_t *self, shelf_t *shelf, const over_row_t *row, over_answers_t *answers) {
    for (size_t i = 0; i < shelf->layout->track_count; i++) {
        trail_t trail = trail_of(self, shelf, i);
        int required = trail.track->required;
        int64_t position = row->is_straggler ? history_search(&trail, row->time + 1, FINGER_ROW) : trail.history->end;
        if ((required < 0 || !row->values[required].null) && !add_to_bases(self, &trail, row))
            position = add_to_cell(self, &trail, position, row);
        answer(self, &trail, position, row, answers);
    }
}

void partition_review(partition_t *self, shelf_t *shelf, int64_t time, over_answers_t *answers) {
    for (size_t i = 0; i < shelf->layout->track_count; i++) {
        trail_t trail = trail_of(self, shelf, i);
        answer(self, &trail, trail.history->end - 1, &(over_row_t){.time = time}, answers);
    }
}

static int64_t first_needed(const trail_t *trail, int64_t horizon) {
    const track_t *track = trail->track;
    int64_t first = trail->history->end;
    if (track->time_kept >= 0)
        first = history_search(trail, cell_time(track, time_add(horizon, -track->time_kept)), FINGER_EXPIRED);
    if (track->time_kept < 0 || track->rows_kept)
        first = time_min(first, history_search(trail, time_add(horizon, 1), FINGER_SETTLED) - track->rows_kept);
    return first;
}

static void drop_before(partition_t *self, const trail_t *trail, int64_t position) {
    const measure_t *measures = trail->track->measures;
    const measure_t *end = measures + trail->track->measure_count;
    int64_t first_number = history_first_number(trail);
    for (const measure_t *measure = measures; measure < end; measure++)
        if (measure_has_state(measure))
            slider_leave(slider_of(self, measure), trail, measure, position, base_of(self, measure));
    history_drop(trail, position);
    for (const measure_t *measure = measures; measure < end; measure++)
        if (measure_has_state(measure))
            summary_note_drop(&slider_of(self, measure)->summary, trail, measure, first_number);
}

void partition_trim(partition_t *self, shelf_t *shelf, int64_t horizon) {
    for (size_t i = 0; i < shelf->layout->track_count; i++) {
        trail_t trail = trail_of(self, shelf, i);
        int64_t first = first_needed(&trail, horizon);
        if (first > trail.history->begin)
            drop_before(self, &trail, first);
    }
}

bool partition_has_pages(const partition_t *self, const over_layout_t *layout) {
    for (size_t i = 0; i < layout->track_count; i++)
        if (history_of(self, &layout->tracks[i])->spine)
            return true;
    return false;
}

void partition_remove_pages(partition_t *self, shelf_t *shelf) {
    for (size_t i = 0; i < shelf->layout->track_count; i++) {
        trail_t trail = trail_of(self, shelf, i);
        history_drop(&trail, trail.history->end);
    }
}

void partition_save(const partition_t *self, const over_layout_t *layout, buffer_t *out) {
    pack_integer(out, self->newest);
    if (self->heard == self->newest)
        pack_nil(out);
    else
        pack_integer(out, self->heard);
    for (const track_t *track = layout->tracks; track < layout->tracks + layout->track_count; track++) {
        history_save(history_of(self, track), track, out);
        for (const measure_t *measure = track->measures; measure < track->measures + track->measure_count; measure++)
            if (measure->base_offset)
                measure_accumulator(measure)->save(measure->stored.aggregate, base_of(self, measure), out);
    }
}

void partition_load(partition_t *self, shelf_t *shelf, unpacker_t *in) {
    const over_layout_t *layout = shelf->layout;
    self->newest = unpack_integer(in);
    self->heard = unpack_nil(in) ? self->newest : unpack_integer(in);
    for (const track_t *track = layout->tracks; track < layout->tracks + layout->track_count; track++) {
        history_load(history_of(self, track), track, in, &shelf->scratch);
        for (const measure_t *measure = track->measures; measure < track->measures + track->measure_count; measure++)
            if (measure->base_offset)
                measure_accumulator(measure)->load(measure->stored.aggregate, base_of(self, measure), in);
    }
}

size_t partition_weigh(partition_t *self, const over_layout_t *layout) {
    size_t bytes = 0;
    for (const track_t *track = layout->tracks; track < layout->tracks + layout->track_count; track++) {
        bytes += history_weigh(history_of(self, track), track);
        for (const measure_t *measure = track->measures; measure < track->measures + track->measure_count; measure++) {
            if (measure_has_state(measure))
                bytes += slider_weigh(slider_of(self, measure), measure);
            if (measure->base_offset)
                bytes += accumulator_weigh(measure->stored.aggregate, base_of(self, measure));
        }
    }
    return bytes;
}

void partition_free(partition_t *self, const over_layout_t *layout) {
    for (const track_t *track = layout->tracks; track < layout->tracks + layout->track_count; track++) {
        history_free(history_of(self, track), track);
        for (const measure_t *measure = track->measures; measure < track->measures + track->measure_count; measure++) {
            if (measure_has_state(measure))
                slider_free(slider_of(self, measure), measure);
            if (measure->base_offset)
                accumulator_clear(measure->stored.aggregate, base_of(self, measure));
        }
    }
}
