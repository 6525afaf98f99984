#include "operators/over/layout.h"

#include "operators/aggregates/stored_call.h"
#include "operators/over/partition.h"
#include "operators/over/recast.h"
#include "operators/over/slider.h"
#include "runtime/text/units.h"

#include <assert.h>

static bool frame_equal(frame_t left, frame_t right) {
    return left.is_range == right.is_range && left.start == right.start && left.end == right.end;
}

static frame_t frame_of(const over_call_t *call) {
    if (call->kind == OVER_LAG)
        return (frame_t){.start = time_min(call->lag.offset, FRAME_UNBOUNDED - 1)};
    // A row's peers have all come before it, so up to the current row ROWS and RANGE agree.
    if (call->kind == OVER_ROW_NUMBER || (call->frame.start == FRAME_UNBOUNDED && call->frame.end == 0))
        return (frame_t){.start = FRAME_UNBOUNDED};
    return call->frame;
}

static track_t *track_for(over_layout_t *self, const over_call_t *call, frame_t frame) {
    track_t wanted = {.index = self->track_count,
                      .resolution = frame.is_range ? self->spec.resolution : 0,
                      .required = call->kind == OVER_LAG && call->lag.ignore_nulls ? call->lag.column : -1,
                      .is_running = frame.start == FRAME_UNBOUNDED,
                      .time_kept = -1,
                      .cell_size = sizeof(cell_t)};
    for (track_t *track = self->tracks; track < self->tracks + self->track_count; track++)
        if (track->resolution == wanted.resolution && track->required == wanted.required &&
            track->is_running == wanted.is_running &&
            (!wanted.is_running || frame_equal(track->measures[0].frame, frame)))
            return track;
    self->tracks[self->track_count] = wanted;
    return &self->tracks[self->track_count++];
}

static int keep_column(arena_t *arena, track_t *track, const schema_t *input, int column) {
    for (size_t i = 0; i < track->column_count; i++)
        if (track->columns[i] == column)
            return (int)i;
    const type_t *type = input->fields[column].type;
    track->columns = arena_grow(arena, track->columns, track->column_count, sizeof *track->columns);
    track->types = arena_grow(arena, track->types, track->column_count, sizeof(const type_t *));
    track->columns[track->column_count] = column;
    track->types[track->column_count] = type;
    track->borrows |= type_is_text(type) || type_is_nested(type);
    track->cell_size += sizeof(value_t);
    return (int)track->column_count++;
}

static void keep_inputs(arena_t *arena, track_t *track, const schema_t *input, aggregate_call_t *call) {
    int *inputs = ARENA_NEW(arena, int, call->aggregate->input_count);
    for (size_t i = 0; i < call->aggregate->input_count; i++)
        inputs[i] = keep_column(arena, track, input, call->inputs[i]);
    call->inputs = inputs;
    if (call->filter >= 0)
        call->filter = keep_column(arena, track, input, call->filter);
}

static over_method_t method_of(const over_call_t *call, const track_t *track) {
    if (call->kind != OVER_AGGREGATE)
        return call->kind == OVER_LAG ? METHOD_LAG : METHOD_ROW_NUMBER;
    if (call->call.aggregate->input_count == 0 && call->call.filter < 0 && !track->resolution)
        return METHOD_COUNT;
    const accumulator_t *accumulator = aggregate_accumulator(call->call.aggregate);
    bool can_move = !accumulator->minds_order && (accumulator->remove || track->resolution);
    return can_move && !accumulator->is_small ? METHOD_CURSOR : METHOD_TREE;
}

static size_t reserve(size_t *size_p, size_t size) {
    *size_p += size;
    return *size_p - size;
}

static void place_state(arena_t *arena, over_layout_t *self, track_t *track, measure_t *measure) {
    size_t size = measure_accumulator(measure)->size;
    measure->scratch_offset = reserve(&self->scratch_size, size);
    measure->slider_offset = reserve(&self->entry_size, sizeof(slider_t));
    if (track->is_running)
        measure->base_offset = reserve(&self->entry_size, size);
    if (track->resolution)
        measure->bucket_offset = reserve(&track->cell_size, size);
    else
        keep_inputs(arena, track, self->input, &measure->stored);
}

static void extend_reach(over_layout_t *self, track_t *track, frame_t frame) {
    int64_t length = track->is_running ? frame.end : frame.start;
    if (frame.is_range) {
        track->time_kept = time_max(track->time_kept, length);
        self->reach = time_max(self->reach, time_add(length, track->resolution));
    } else {
        // One row more than the next row needs gives the right answer to one that comes a single place late.
        track->rows_kept = time_max(track->rows_kept, length + !track->is_running);
    }
    self->range_only &= frame.is_range && !track->is_running;
}

static void add_call(arena_t *arena, over_layout_t *self, size_t index) {
    const over_call_t *call = &self->spec.calls[index];
    frame_t frame = frame_of(call);
    assert(frame.start >= 0 && frame.end >= 0);
    track_t *track = track_for(self, call, frame);
    size_t count = track->measure_count++;
    track->measures = arena_grow(arena, track->measures, count, sizeof *track->measures);
    measure_t *measure = &track->measures[count];
    *measure = (measure_t){.method = method_of(call, track),
                           .call = call,
                           .frame = frame,
                           .repeats_frame = count && frame_equal(measure[-1].frame, frame),
                           .output = self->input->field_count + index,
                           .stored = call->call,
                           .finger = FINGER_MEASURES + 2 * count};
    if (count == 0)
        track->history_offset = reserve(&self->entry_size, sizeof(history_t));
    if (measure->method == METHOD_LAG)
        measure->lag_column = keep_column(arena, track, self->input, call->lag.column);
    if (measure_has_state(measure))
        place_state(arena, self, track, measure);
    extend_reach(self, track, frame);
}

static void write_edge(frame_t frame, int64_t distance, buffer_t *out) {
    if (distance == FRAME_UNBOUNDED)
        buffer_append_string(out, "unbounded preceding");
    else if (distance == 0)
        buffer_append_string(out, "current row");
    else if (frame.is_range)
        buffer_printf(out, "%s preceding", duration_label(distance).text);
    else
        buffer_printf(out, "%lld preceding", (long long)distance);
}

static void write_frame(frame_t frame, bool with_length, buffer_t *out) {
    buffer_append_string(out, frame.is_range ? " over range" : " over rows");
    // What an unbounded frame has accumulated depends on where it ends.
    if (!with_length && frame.start != FRAME_UNBOUNDED)
        return;
    buffer_append_char(out, ' ');
    write_edge(frame, frame.start, out);
    if (frame.end) {
        buffer_append_string(out, " to ");
        write_edge(frame, frame.end, out);
    }
}

static void write_extent(const over_layout_t *self, const over_call_t *call, bool with_length, buffer_t *out) {
    frame_t frame = frame_of(call);
    if (call->kind == OVER_AGGREGATE)
        write_frame(frame, with_length, out);
    if (frame.is_range && self->spec.resolution)
        buffer_printf(out, " in buckets of %s", duration_label(self->spec.resolution).text);
}

static void write_calls(arena_t *arena, const over_layout_t *self, bool with_lengths, buffer_t *out) {
    buffer_printf(out, "keys (%s)", columns_describe(arena, self->input, self->spec.keys));
    for (const over_call_t *call = self->spec.calls; call < self->spec.calls + self->spec.call_count; call++) {
        buffer_printf(out, "; %s", call->call.text);
        write_extent(self, call, with_lengths, out);
    }
}

// A call's text does not show its argument's type, which decides what is stored.
static void write_stored_types(arena_t *arena, const over_layout_t *self, const track_t *track, buffer_t *out) {
    buffer_append_string(out, track->required < 0 ? "; stores (time" : "; stores unless NULL (time");
    for (size_t i = 0; i < track->column_count; i++)
        buffer_printf(out, ", %s", type_name(track->types[i], arena));
    for (size_t i = 0; track->resolution && i < track->measure_count; i++) {
        const aggregate_call_t *call = &track->measures[i].call->call;
        for (size_t j = 0; j < call->aggregate->input_count; j++)
            buffer_printf(out, ", %s", type_name(self->input->fields[call->inputs[j]].type, arena));
    }
    buffer_append_char(out, ')');
}

static const char *describe_bound(arena_t *arena, const over_layout_t *self) {
    const char *cells = self->spec.resolution ? "buckets" : "rows";
    if (self->range_only)
        return arena_printf(arena, "the %s of the last %s", cells, duration_label(self->reach).text);
    if (self->spec.ttl != TIME_NEVER)
        return arena_printf(arena, "the keys of the last %s", duration_label(self->spec.ttl).text);
    for (const track_t *track = self->tracks; track < self->tracks + self->track_count; track++)
        for (const measure_t *measure = track->measures; measure < track->measures + track->measure_count; measure++)
            if (!self->spec.keys.count && track->is_running && measure_has_state(measure) &&
                !measure_accumulator(measure)->is_small)
                return arena_printf(arena, "none: all that %s keeps", measure->stored.text);
    return self->spec.keys.count ? "none: every key ever seen" : "the frames of one key";
}

static strings_t list_parts(arena_t *arena, const over_layout_t *self) {
    const char **parts = ARENA_NEW(arena, const char *, self->spec.call_count);
    for (size_t i = 0; i < self->spec.call_count; i++) {
        const over_call_t *call = &self->spec.calls[i];
        buffer_t out = {0};
        buffer_append_string(&out, call->kind == OVER_AGGREGATE ? stored_call_name(arena, &call->call, self->input)
                                                                : call->call.text);
        if (call->kind == OVER_LAG)
            buffer_printf(&out, " of %s%s", editions_name_column(arena, self->input, call->lag.column),
                          call->lag.ignore_nulls ? " unless NULL" : "");
        write_extent(self, call, false, &out);
        parts[i] = arena_take_string(arena, &out);
    }
    return (strings_t){parts, self->spec.call_count};
}

static void describe(arena_t *arena, const over_layout_t *self, plan_node_t *node) {
    buffer_t out = {0};
    write_calls(arena, self, true, &out);
    node->detail = arena_take_string(arena, &out);
    write_calls(arena, self, false, &out);
    for (size_t i = 0; i < self->track_count; i++)
        write_stored_types(arena, self, &self->tracks[i], &out);
    node->signature = arena_take_string(arena, &out);
    node->core = columns_describe(arena, self->input, self->spec.keys);
    node->parts = list_parts(arena, self);
    node->bound = describe_bound(arena, self);
}

plan_node_t *over_plan(plan_t *plan, const char *owner, const plan_node_t *input, const over_spec_t *spec) {
    arena_t *arena = plan->arena;
    over_layout_t *layout = ARENA_NEW(arena, over_layout_t, 1);
    *layout = (over_layout_t){.spec = *spec,
                              .input = input->schema,
                              .tracks = ARENA_NEW(arena, track_t, spec->call_count),
                              .entry_size = sizeof(partition_t),
                              .range_only = true};
    layout->spec.calls = arena_copy(arena, spec->calls, spec->call_count * sizeof *spec->calls);
    for (size_t i = 0; i < spec->call_count; i++)
        add_call(arena, layout, i);
    recast_plan(layout, arena);

    size_t width = input->schema->field_count;
    bool *reads = ARENA_NEW(arena, bool, width);
    for (size_t i = 0; i < width; i++)
        reads[i] = true;
    plan_node_t *node = plan_add(plan, owner, &over_operator, layout, spec->schema);
    plan_input_t *edge = plan_connect(plan, node, input);
    edge->keys = spec->keys;
    edge->reads = reads;
    node->copies = plan_copy_leading(plan, width, spec->schema);
    describe(arena, layout, node);
    return node;
}
