// An entry for each group: with no window, with tumbling ones, or with sliding ones where each window that a row is
// in has work to do anyway. A window's start follows the key, big-endian, so that keys sort by it.
#include "operators/groups/grouper.h"

#include <assert.h>
#include <endian.h>

#define SIGN_BIT (UINT64_C(1) << 63)

static cell_t *cell_of(const tally_t *entry) {
    return (cell_t *)(entry + 1);
}

static span_t span_of(const grouper_t *self, const tally_t *entry) {
    text_t key = state_key_of(self->entries, entry).bytes;
    uint64_t code = 0;
    if (self->config.spec.window.kind == WINDOW_NONE || key.size < sizeof code)
        return (span_t){0};
    memcpy(&code, key.data + key.size - sizeof code, sizeof code);
    int64_t start = (int64_t)(be64toh(code) ^ SIGN_BIT);
    return (span_t){start, time_add(start, self->config.spec.window.size)};
}

static inline void add_to_group(grouper_t *self, const record_t *record, size_t key_size, span_t span) {
    const group_config_t *config = &self->config;
    bool is_new = false;
    tally_t *entry = state_touch(self->entries, grouper_key(self, key_size), &is_new);
    cell_t *cell = cell_of(entry);
    if (!is_new && config->layout.call_count == 0) { // Its row cannot change.
        cell->newest = time_max(cell->newest, record->time);
        grouper_keep_alive(self, cell);
        return;
    }
    cell_add(&config->layout, cell, record, ++entry->sequence);
    grouper_keep_alive(self, cell);
    if (is_new && config->closes)
        state_schedule(self->entries, entry, span.end);
    else if (config->spec.ttl != TIME_NEVER)
        grouper_due_by(self, entry, time_add(cell->newest, config->spec.ttl));
    if (config->spec.mode != OUTPUT_APPEND)
        grouper_changed(self, entry, cell, span, record);
}

static inline void encode_window(grouper_t *self, size_t key_size, span_t span) {
    uint64_t code = htobe64((uint64_t)span.start ^ SIGN_BIT);
    self->key.size = key_size;
    buffer_append(&self->key, &code, sizeof code);
}

static inline void add_to_window(grouper_t *self, const record_t *record, size_t key_size, span_t span) {
    encode_window(self, key_size, span);
    add_to_group(self, record, key_size, span);
}

static void add_to_sliding(grouper_t *self, const record_t *record, int64_t time) {
    const window_spec_t *window = &self->config.spec.window;
    size_t key_size = self->key.size;
    int64_t closed_until = grouper_closed_until(self);
    int64_t last_end = window_last_start(window, time) + window->size;
    if (last_end <= time) // It is between two windows.
        return;
    if (last_end <= closed_until) {
        grouper_reject_late(self, record, last_end);
        return;
    }
    for (int64_t start = window_first_start(window, time_max(time, closed_until)); start <= time;
         start += window->slide)
        add_to_window(self, record, key_size, (span_t){start, start + window->size});
}

static void add(grouper_t *self, const record_t *record, int64_t time) {
    const window_spec_t *window = &self->config.spec.window;
    grouper_encode_key(self, record);
    if (window->kind == WINDOW_NONE) {
        add_to_group(self, record, self->key.size, (span_t){0});
        return;
    }
    if (window->slide != window->size) {
        add_to_sliding(self, record, time);
        return;
    }
    if (time < self->recent.start || time >= self->recent.end) {
        int64_t start = window_last_start(window, time);
        self->recent = (span_t){start, start + window->size};
    }
    if (self->recent.end <= grouper_closed_until(self))
        grouper_reject_late(self, record, self->recent.end);
    else
        add_to_window(self, record, self->key.size, self->recent);
}

static void absorb(grouper_t *self, span_t span, cell_t *rows) {
    assert(span.end > grouper_closed_until(self));
    size_t key_size = self->key.size;
    if (self->config.spec.window.kind != WINDOW_NONE)
        encode_window(self, key_size, span);
    bool is_new = false;
    tally_t *entry = state_touch(self->entries, grouper_key(self, key_size), &is_new);
    grouper_merge_latest(self, entry, cell_of(entry), rows);
    if (is_new && self->config.closes)
        state_schedule(self->entries, entry, span.end);
}

static void emit(grouper_t *self, tally_t *entry, int64_t since) {
    if (cell_of(entry)->sequence > since)
        grouper_emit(self, entry, cell_of(entry), span_of(self, entry));
}

static const cell_t *find_open(grouper_t *self, tally_t *entry, int64_t from, span_t *span) {
    (void)from;
    *span = span_of(self, entry);
    return cell_of(entry);
}

static int64_t expiry_of(const grouper_t *self, const tally_t *entry) {
    const cell_t *cell = cell_of(entry);
    return cell->sequence ? time_add(cell->newest, self->config.spec.ttl) : TIME_NEVER;
}

// A row does not move its group's ttl deadline: the deadline finds out here that it came too soon.
static void fire(void *owner, void *object, int64_t deadline) {
    grouper_t *self = owner;
    tally_t *entry = object;
    cell_t *cell = cell_of(entry);
    int64_t expiry = self->config.closes ? deadline : expiry_of(self, entry);
    if (expiry > deadline) {
        state_schedule(self->entries, entry, expiry);
        return;
    }
    grouper_retire(self, entry, cell, span_of(self, entry));
    if (self->config.is_global) {
        state_change(self->entries, entry);
        cell_clear(&self->config.layout, cell);
    } else {
        grouper_remove(self, entry);
    }
}

static void save(void *owner, const void *entry, buffer_t *out) {
    const grouper_t *self = owner;
    grouper_save_tally(entry, out);
    cell_save(&self->config.layout, cell_of(entry), out);
}

static void load(void *owner, void *entry, unpacker_t *in) {
    grouper_load_tally(entry, in);
    grouper_load_cell(owner, entry, cell_of(entry), in);
}

static void release(void *owner, void *entry) {
    const grouper_t *self = owner;
    cell_clear(&self->config.layout, cell_of(entry));
}

static size_t weigh(void *owner, const void *entry) {
    return cell_weigh(&((const grouper_t *)owner)->config.layout, cell_of(entry));
}

const group_shape_t group_direct = {
    .name = "groups",
    .entry_size = sizeof(tally_t),
    .state = {.save = save, .load = load, .release = release, .fire = fire, .weigh = weigh},
    .add = add,
    .absorb = absorb,
    .emit = emit,
    .find_open = find_open,
    .expiry = expiry_of,
};
