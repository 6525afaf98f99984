// A small table that lasts for one turn. It compares a row's own values, so a key is encoded once for each partial.
// Its hash has no secret: keys that collide only end the turn's combining early.
#include "operators/groups/partials.h"

#include "runtime/bytes.h"
#include "runtime/memory.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { MOST_PARTIALS = 4096, SLOT_BITS = 14, SLOTS = 1 << SLOT_BITS, MOST_PROBES = 16 };
// Of a key, or of a value that an aggregate may keep. It bounds the table's memory.
enum { LARGEST_VALUE = 256 };

// The values of its key follow it, and then its cell.
typedef struct {
    span_t span;
    int64_t arrival;
    text_t key;
    size_t slot;
} partial_t;

typedef struct {
    int column;
    bool is_text;
} key_part_t;

typedef struct {
    const group_config_t *config;
    arena_t arena;
    key_part_t *parts;
    size_t part_count;
    bool is_encoded; // Equal keys may differ in their values, so the one part is the encoded key.
    int *kept;       // The columns that an aggregate may copy.
    size_t kept_count;
    size_t cell_offset, stride;

    span_t recent;      // The last window or pane that a row fell in.
    int64_t recent_due; // When the first window that has it closes.
    uint16_t *slots;    // The number of a partial, from 1. Allocated with `items`, at the first row.
    char *items;
    size_t count;
    arena_t texts;
    buffer_t key, body;
} partials_t;

static bool merges_exactly(const group_config_t *config, const aggregate_t *aggregate) {
    const accumulator_t *accumulator = aggregate_accumulator(aggregate);
    if (!accumulator->is_small)
        return false;
    if (accumulator->minds_order) // Rows keep their order only within one cell.
        return config->shape == &group_direct;
    // Of 0.0 and -0.0, min and max keep the first, and that depends on when sessions join.
    return config->shape != &group_sessions ||
           (aggregate->type->kind != TYPE_DOUBLE && !type_is_nested(aggregate->type));
}

bool partials_are_exact(const group_config_t *config) {
    const group_spec_t *spec = &config->spec;
    bool has_gaps = spec->window.kind == WINDOW_FIXED && spec->window.slide > spec->window.size;
    if (spec->mode != OUTPUT_APPEND || spec->ttl != TIME_NEVER || spec->call_count == 0 || has_gaps || config->rounds)
        return false;
    for (size_t i = 0; i < spec->call_count; i++)
        if (!merges_exactly(config, spec->calls[i].aggregate))
            return false;
    return true;
}

static void list_parts(partials_t *self) {
    columns_t keys = self->config->spec.keys;
    self->parts = ARENA_NEW(&self->arena, key_part_t, keys.count);
    for (size_t i = 0; i < keys.count; i++) {
        const type_t *type = self->config->input->fields[keys.indexes[i]].type;
        self->parts[i] = (key_part_t){keys.indexes[i], type_is_text(type)};
        self->is_encoded |= !type_is_text(type) && !type_is_integral(type);
    }
    self->part_count = self->is_encoded ? 1 : keys.count;
    if (self->is_encoded)
        self->parts[0] = (key_part_t){0, true};
}

static void list_kept(partials_t *self, const aggregate_call_t *call) {
    for (size_t i = 0; call->aggregate->accumulator.release && i < call->aggregate->input_count; i++) {
        const type_t *type = self->config->input->fields[call->inputs[i]].type;
        if (type_is_text(type) || type_is_nested(type)) {
            self->kept = arena_grow(&self->arena, self->kept, self->kept_count, sizeof *self->kept);
            self->kept[self->kept_count++] = call->inputs[i];
        }
    }
}

static void *open_partials(const void *config) {
    partials_t *self = memory_zalloc(1, sizeof *self);
    self->config = config;
    list_parts(self);
    for (size_t i = 0; i < self->config->spec.call_count; i++)
        list_kept(self, &self->config->spec.calls[i]);
    self->cell_offset = sizeof(partial_t) + self->part_count * sizeof(value_t);
    self->stride = self->cell_offset + self->config->layout.size;
    return self;
}

static inline partial_t *partial_at(const partials_t *self, size_t index) {
    return (partial_t *)(self->items + index * self->stride);
}

static inline value_t *values_of(partial_t *partial) {
    return (value_t *)(partial + 1);
}

static inline cell_t *cell_of(const partials_t *self, partial_t *partial) {
    return (cell_t *)((char *)partial + self->cell_offset);
}

static void close_partials(void *object) {
    partials_t *self = object;
    for (size_t i = 0; i < self->count; i++)
        cell_clear(&self->config->layout, cell_of(self, partial_at(self, i)));
    free(self->slots);
    free(self->items);
    arena_free(&self->texts);
    arena_free(&self->arena);
    buffer_free(&self->key);
    buffer_free(&self->body);
    free(self);
}

// Sets the row's window, pane or session. False unless it is in one, and the watermark closes nothing that it touches.
static inline bool find_span(partials_t *self, const value_t *row, int64_t watermark, span_t *span) {
    const group_config_t *config = self->config;
    const window_spec_t *window = &config->spec.window;
    if (window->kind == WINDOW_NONE)
        return true;
    int64_t time = row[window->time].integer;
    if (row[window->time].null || time < -config->reach || time > config->reach)
        return false;
    if (window->kind == WINDOW_SESSION) {
        *span = (span_t){time, time + window->size};
        return time > watermark || !config->closes;
    }
    if (time < self->recent.start || time >= self->recent.end) {
        self->recent = window_pane_at(window, time);
        self->recent_due = config->closes ? window_first_start(window, time) + window->size : TIME_NEVER;
    }
    *span = self->recent;
    return self->recent_due > watermark;
}

static inline size_t home_of(const partials_t *self, const value_t *row, uint64_t hash) {
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    hash *= golden_ratio;
    for (size_t i = 0; i < self->part_count; i++) {
        value_t value = row[self->parts[i].column];
        if (!value.null)
            hash += self->parts[i].is_text ? XXH3_64bits(value.text, value.size) : (uint64_t)value.integer;
        hash *= golden_ratio;
    }
    return hash >> (64 - SLOT_BITS);
}

static inline bool has_key(const partials_t *self, partial_t *partial, const value_t *row) {
    for (size_t i = 0; i < self->part_count; i++) {
        value_t own = values_of(partial)[i];
        value_t value = row[self->parts[i].column];
        bool is_same = own.null || value.null   ? own.null && value.null
                       : self->parts[i].is_text ? bytes_equal(value_as_text(own), value_as_text(value))
                                                : own.integer == value.integer;
        if (!is_same)
            return false;
    }
    return true;
}

static text_t keep_text(partials_t *self, text_t text) {
    char *copy = arena_alloc(&self->texts, text.size);
    bytes_copy(copy, text);
    return (text_t){copy, text.size};
}

// `parts` is the row that the key's parts are columns of. NULL if there is no room.
__attribute__((noinline)) static partial_t *start_partial(partials_t *self, size_t slot, const value_t *row,
                                                          const value_t *parts, span_t span) {
    if (!self->is_encoded)
        key_of_row(&self->key, self->config->input, row, self->config->spec.keys);
    if (self->count == MOST_PARTIALS || self->key.size > LARGEST_VALUE)
        return NULL;
    partial_t *partial = partial_at(self, self->count++);
    *partial = (partial_t){.span = span, .key = keep_text(self, buffer_text(&self->key)), .slot = slot};
    for (size_t i = 0; i < self->part_count; i++) {
        value_t value = parts[self->parts[i].column];
        bool borrows = self->parts[i].is_text && !value.null;
        values_of(partial)[i] = borrows ? value_text(keep_text(self, value_as_text(value))) : value;
    }
    self->slots[slot] = (uint16_t)self->count;
    return partial;
}

static inline partial_t *find_partial(partials_t *self, const value_t *row, const value_t *parts, span_t span) {
    bool is_session = self->config->spec.window.kind == WINDOW_SESSION;
    size_t slot = home_of(self, parts, is_session ? 0 : (uint64_t)span.start);
    for (int probes = 1; self->slots[slot]; probes++, slot = (slot + 1) % SLOTS) {
        partial_t *partial = partial_at(self, self->slots[slot] - 1U);
        if ((is_session || partial->span.start == span.start) && has_key(self, partial, parts)) {
            if (span.start > partial->span.end || span.end < partial->span.start)
                break; // Another session, which takes the slot.
            partial->span = (span_t){time_min(partial->span.start, span.start), time_max(partial->span.end, span.end)};
            return partial;
        }
        if (probes == MOST_PROBES)
            return NULL;
    }
    return start_partial(self, slot, row, parts, span);
}

__attribute__((flatten)) static bool add(void *object, const record_t *record, int64_t watermark) {
    partials_t *self = object;
    const group_config_t *config = self->config;
    const value_t *row = record->values;
    span_t span = {0};
    if (!find_span(self, row, watermark, &span))
        return false;
    for (size_t i = 0; i < self->kept_count; i++)
        if (value_borrowed_size(config->input->fields[self->kept[i]].type, row[self->kept[i]]) > LARGEST_VALUE)
            return false;
    if (!self->slots) {
        self->slots = memory_zalloc(SLOTS, sizeof *self->slots);
        self->items = memory_zalloc(MOST_PARTIALS, self->stride);
    }
    value_t encoded;
    if (self->is_encoded) {
        key_of_row(&self->key, config->input, row, config->spec.keys);
        encoded = value_text(buffer_text(&self->key));
    }
    partial_t *partial = find_partial(self, row, self->is_encoded ? &encoded : row, span);
    if (!partial)
        return false;
    cell_t *cell = cell_of(self, partial);
    cell_add(&config->layout, cell, record, cell->sequence + 1);
    partial->arrival = record->arrival;
    return true;
}

static void drain(void *object, summary_taker_t *take, void *taker) {
    partials_t *self = object;
    for (size_t i = 0; i < self->count; i++) {
        partial_t *partial = partial_at(self, i);
        cell_t *cell = cell_of(self, partial);
        self->body.size = 0;
        buffer_append(&self->body, &partial->span, sizeof partial->span);
        cell_send(&self->config->layout, cell, &self->body);
        take(taker, &(summary_t){partial->key, buffer_text(&self->body), cell->sequence, partial->arrival});
        cell_clear(&self->config->layout, cell);
        self->slots[partial->slot] = 0;
    }
    self->count = 0;
    arena_reset(&self->texts);
}

static void absorb(void *instance, const summary_t *summary) {
    grouper_t *self = instance;
    span_t span;
    memcpy(&span, summary->body.data, sizeof span);
    cell_receive(&self->config.layout, self->merged, text_after(summary->body, sizeof span));
    self->key.size = 0;
    buffer_append_text(&self->key, summary->key);
    self->config.shape->absorb(self, span, self->merged);
    cell_clear(&self->config.layout, self->merged);
}

const combiner_t partials_combiner = {open_partials, close_partials, add, drain, absorb};
