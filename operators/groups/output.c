// When a group's row comes out, in each output mode.
#include "operators/groups/grouper.h"

#include "runtime/memory.h"
#include "runtime/text/units.h"

void grouper_reject_late(grouper_t *self, const record_t *record, int64_t end) {
    buffer_t error = {0};
    int64_t watermark = context_watermark(self->ctx);
    buffer_printf(&error, "its %s ended ", self->config.spec.window.kind == WINDOW_SESSION ? "session" : "window");
    if (watermark == end)
        buffer_append_string(&error, "at the watermark");
    else
        buffer_printf(&error, "%s before the watermark", elapsed_label(time_add(watermark, -end)).text);
    context_reject_row(self->ctx, REJECT_LATE, buffer_string(&error), self->config.input, record->values);
    buffer_free(&error);
}

static int64_t time_of_row(const grouper_t *self, const cell_t *cell, span_t span) {
    const group_spec_t *spec = &self->config.spec;
    if (spec->mode == OUTPUT_COMPLETE && self->table_time != TIME_MIN)
        return self->table_time;
    if (cell->sequence == 0) // No row caused it.
        return context_watermark(self->ctx) == TIME_MIN ? context_now(self->ctx) : context_watermark(self->ctx);
    if (spec->mode == OUTPUT_UPDATE)
        return cell->time;
    return spec->window.kind != WINDOW_NONE && spec->ttl == TIME_NEVER ? span.end - 1 : cell->newest;
}

static void emit_row(grouper_t *self, text_t key, const cell_t *cell, span_t span, int64_t arrival) {
    const group_spec_t *spec = &self->config.spec;
    const value_t bounds[] = {value_integer(span.start), value_integer(span.end)};
    unpacker_t in = {.rest = key};
    size_t column = 0;
    eval_begin(&self->eval, NULL, arrival);
    for (; column < spec->keys.count; column++) {
        const type_t *type = self->config.input->fields[spec->keys.indexes[column]].type;
        self->row[column] = unpack_value(&in, type, &self->eval.scratch);
    }
    if (spec->window.kind != WINDOW_NONE)
        self->row[column++] = value_items(bounds, COUNT_OF(bounds));
    const aggregate_call_t *failed = cell_results(&self->config.layout, cell, self->row + column, &self->eval);
    if (failed) {
        const char *error = arena_printf(&self->eval.scratch, "%s: %s", failed->text, self->eval.error);
        context_reject_row(self->ctx, REJECT_EVALUATE, error, spec->schema, self->row);
    } else {
        context_emit(self->ctx,
                     &(record_t){.values = self->row, .time = time_of_row(self, cell, span), .arrival = arrival});
    }
}

// The windows that one watermark closes share a reading of the clock.
static int64_t arrival_of_row(grouper_t *self) {
    if (!self->config.closes || self->config.spec.mode != OUTPUT_APPEND)
        return context_now(self->ctx);
    if (self->closed_by != context_watermark(self->ctx)) {
        self->closed_by = context_watermark(self->ctx);
        self->closed_at = context_now(self->ctx);
    }
    return self->closed_at;
}

void grouper_emit(grouper_t *self, const tally_t *entry, const cell_t *cell, span_t span) {
    emit_row(self, state_key_of(self->entries, entry).bytes, cell, span, arrival_of_row(self));
}

void grouper_arm_trigger(grouper_t *self) {
    int64_t trigger = self->config.spec.trigger;
    int64_t now = context_now(self->ctx);
    self->is_armed = true;
    context_wake_at(self->ctx, trigger ? time_add(floor_divide(now, trigger) * trigger, trigger) : TIME_MIN);
}

static void await_trigger(grouper_t *self, int64_t time) {
    self->oldest_change = time_min(self->oldest_change, time_min(time, TIME_NEVER - 1));
    self->table_time = time_max(self->table_time, time);
    if (!self->is_armed)
        grouper_arm_trigger(self);
}

void grouper_changed(grouper_t *self, tally_t *entry, const cell_t *cell, span_t span, const record_t *record) {
    if (self->config.is_eager) {
        entry->emitted = entry->sequence;
        emit_row(self, buffer_text(&self->key), cell, span, record->arrival);
        return;
    }
    if (self->config.spec.mode == OUTPUT_UPDATE && entry->sequence == entry->emitted + 1)
        state_touch(self->changed, state_key_of(self->entries, entry), NULL);
    await_trigger(self, record->time);
}

void grouper_retire(grouper_t *self, const tally_t *entry, const cell_t *cell, span_t span) {
    if (self->config.spec.mode == OUTPUT_COMPLETE)
        await_trigger(self, context_watermark(self->ctx));
    else if (cell->sequence > entry->emitted)
        grouper_emit(self, entry, cell, span);
}

static void forget_change(grouper_t *self, const tally_t *entry) {
    const void *change =
        state_count(self->changed) ? state_find(self->changed, state_key_of(self->entries, entry)) : NULL;
    if (change)
        state_remove(self->changed, change);
}

void grouper_remove(grouper_t *self, const tally_t *entry) {
    forget_change(self, entry);
    state_remove(self->entries, entry);
}

void grouper_save_tally(const tally_t *entry, buffer_t *out) {
    pack_integer(out, entry->sequence);
    pack_integer(out, entry->emitted);
}

void grouper_load_tally(tally_t *entry, unpacker_t *in) {
    entry->sequence = unpack_integer(in);
    entry->emitted = unpack_integer(in);
}

void grouper_load_cell(grouper_t *self, const tally_t *entry, cell_t *cell, unpacker_t *in) {
    cell_load(&self->config.layout, cell, in);
    if (self->config.spec.mode == OUTPUT_UPDATE && cell->sequence > entry->emitted)
        self->oldest_change = time_min(self->oldest_change, time_min(cell->time, TIME_NEVER - 1));
}

// Emitting many entries, in the order of their keys so that a run can be repeated

static void emit_whole(void *object, const void *entry) {
    grouper_t *self = object;
    // A shape changes only its caches here, and those are not stored.
    self->config.shape->emit(self, (tally_t *)entry, -1);
}

static void emit_changed(void *object, const void *untyped) {
    grouper_t *self = object;
    const tally_t *found = untyped;
    forget_change(self, found);
    if (found->sequence == found->emitted)
        return;
    tally_t *entry = state_change(self->entries, found);
    self->config.shape->emit(self, entry, entry->emitted);
    entry->emitted = entry->sequence;
}

static void emit_change(void *object, const void *change) {
    grouper_t *self = object;
    const tally_t *entry = state_find(self->entries, state_key_of(self->changed, change));
    if (entry)
        emit_changed(self, entry);
}

void grouper_evict(void *object, const void *entry) {
    grouper_t *self = object;
    if (self->config.spec.mode == OUTPUT_UPDATE)
        emit_changed(self, entry);
    grouper_remove(self, entry);
}

// The one group of a query with no keys, if no row has ever made it. Its entry records that it has come out.
static void emit_empty_group(grouper_t *self) {
    if (self->config.is_global && state_count(self->entries) == 0)
        emit_whole(self, state_touch(self->entries, state_key(TEXT("")), NULL));
}

void grouper_emit_table(grouper_t *self) {
    state_each_in_order(self->entries, emit_whole, self);
    emit_empty_group(self);
    self->oldest_change = TIME_NEVER;
    context_notify(self->ctx, &(notice_t){.kind = NOTICE_TABLE, .time = self->table_time});
}

void grouper_emit_changes(grouper_t *self) {
    state_each_in_order(self->changed, emit_change, self);
    self->oldest_change = TIME_NEVER;
}

void grouper_emit_rest(grouper_t *self) {
    if (self->config.spec.mode == OUTPUT_APPEND)
        state_each_in_order(self->entries, emit_changed, self);
    else
        state_each_in_order(self->changed, emit_change, self);
    emit_empty_group(self);
    self->oldest_change = TIME_NEVER;
}
