// The GROUP BY operator as the runtime sees it.
#include "operators/groups/grouper.h"

#include "runtime/memory.h"

#include <stdlib.h>

// After a restart, this many changes that wait for the trigger are read to find the oldest.
enum { CHANGES_TO_READ = 4096 };

static const state_class_t changed_class = {.save = state_save_nothing, .load = state_load_nothing, .spills = true};

static state_table_t *open_entries(grouper_t *self) {
    const group_config_t *config = &self->config;
    state_class_t kind = config->shape->state;
    kind.spills = true;
    kind.evict = grouper_evict;
    if (config->shape == &group_direct && config->layout.is_flat)
        kind.weigh = NULL;
    return context_table(self->ctx, &kind, config->shape->entry_size + config->layout.size, self);
}

static void *open_grouper(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    unpacker_t in = {.rest = context_restored(ctx)};
    const group_config_t *config = node->config;
    editions_t editions = {0};
    if (!editions_open(&editions, config->fields, config->spec.call_count, &in, err))
        return NULL;
    int64_t oldest_change = in.rest.size ? unpack_integer(&in) : TIME_NEVER;
    int64_t table_time = in.rest.size ? unpack_integer(&in) : TIME_MIN;
    if (in.failed) {
        tocsin_error_set(err, TOCSIN_ERROR_STATE, "its stored state is damaged");
        editions_free(&editions);
        return NULL;
    }
    grouper_t *self = memory_alloc(sizeof *self);
    *self = (grouper_t){.config = *config, .ctx = ctx, .oldest_change = oldest_change, .table_time = table_time};
    self->closed_by = TIME_NEVER;
    self->editions = editions;
    self->config.layout.editions = &self->editions;
    self->entries = open_entries(self);
    self->changed = context_table(ctx, &changed_class, 0, self);
    self->merged = memory_zalloc(1, config->layout.size);
    self->row = memory_zalloc(node->schema->field_count + 1, sizeof *self->row);
    return self;
}

static void close_grouper(void *object) {
    grouper_t *self = object;
    editions_free(&self->editions);
    buffer_free(&self->key);
    eval_free(&self->eval);
    free(self->merged);
    free(self->row);
    free(self);
}

static void on_record(void *object, size_t port, const record_t *record) {
    (void)port;
    grouper_t *self = object;
    const group_config_t *config = &self->config;
    int64_t time = 0;
    if (config->spec.window.kind != WINDOW_NONE &&
        !window_time_of(&config->spec.window, config->reach, self->ctx, config->input, record, &time))
        return;
    config->shape->add(self, record, time);
    if (config->spec.mode == OUTPUT_COMPLETE && config->spec.trigger == 0)
        grouper_emit_table(self);
}

// Only at the last microsecond of a fixed window can a row that is still to come have the watermark's own time.
static int64_t hold_for_windows(grouper_t *self, int64_t watermark) {
    const window_spec_t *window = &self->config.spec.window;
    if (watermark < self->closing.start || watermark >= self->closing.end) {
        if (window->kind == WINDOW_SESSION || watermark < -self->config.reach || watermark > self->config.reach)
            return time_add(watermark, -1);
        int64_t end = window_first_start(window, watermark) + window->size;
        self->closing = (span_t){end - window->slide, end};
    }
    return watermark - (watermark == self->closing.end - 1);
}

static int64_t hold(void *object, int64_t watermark) {
    grouper_t *self = object;
    const group_spec_t *spec = &self->config.spec;
    if (spec->mode != OUTPUT_APPEND)
        return time_min(watermark, time_add(self->oldest_change, -1));
    if (self->config.closes)
        return hold_for_windows(self, watermark);
    return spec->ttl == TIME_NEVER ? TIME_MIN : time_add(watermark, -spec->ttl);
}

// An edit may have shortened the ttl since the entry was stored, or set one.
static void retime(void *object, const void *entry) {
    grouper_t *self = object;
    int64_t expiry = self->config.shape->expiry(self, entry);
    if (expiry < state_deadline_of(self->entries, entry))
        state_schedule(self->entries, state_change(self->entries, entry), expiry);
}

// Loading an entry notes the times of its changes.
static void load_changed(void *object, const void *change) {
    grouper_t *self = object;
    state_find(self->entries, state_key_of(self->changed, change));
}

static void start(grouper_t *self) {
    self->has_started = true;
    state_retime(self->entries, &self->config.spec.ttl, 1, self->config.spec.ttl == TIME_NEVER ? NULL : retime, self);
    if (state_count(self->changed) <= CHANGES_TO_READ)
        state_each(self->changed, load_changed, self);
    else
        self->oldest_change = TIME_MIN;
}

static void on_poll(void *object) {
    grouper_t *self = object;
    if (!self->has_started)
        start(self);
    bool is_due = self->is_armed;
    self->is_armed = false;
    if (self->oldest_change == TIME_NEVER && state_count(self->changed) == 0)
        return;
    if (!is_due) { // The changes are from before a restart.
        grouper_arm_trigger(self);
        return;
    }
    if (self->config.spec.mode == OUTPUT_COMPLETE)
        grouper_emit_table(self);
    else
        grouper_emit_changes(self);
    context_advance(self->ctx, context_watermark(self->ctx));
}

static void on_end(void *object) {
    grouper_t *self = object;
    if (self->config.spec.mode == OUTPUT_COMPLETE)
        grouper_emit_table(self);
    else
        grouper_emit_rest(self);
}

// Only complete mode has one instance, and so can store something of its own beside its tables.
static void on_snapshot(void *object, buffer_t *out) {
    const grouper_t *self = object;
    editions_save(&self->editions, out);
    if (self->config.spec.mode == OUTPUT_COMPLETE) {
        pack_integer(out, self->oldest_change);
        pack_integer(out, self->table_time);
    }
}

const operator_t group_operator = {
    .name = "group",
    .traits = OPERATOR_KEYED,
    .open = open_grouper,
    .close = close_grouper,
    .record = on_record,
    .hold = hold,
    .end = on_end,
    .poll = on_poll,
    .snapshot = on_snapshot,
    .exhibit = grouper_exhibit,
};
