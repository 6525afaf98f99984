// Cold entries come back in three ways: when their key is wanted, when their deadline is next, and in the background
// after a start. The store lists deadlines in the order in which they fire, and that list is read from a cursor, so
// the deleted part of it is never crossed.
#include "runtime/state/parts.h"

#include <stdlib.h>

enum { DEADLINES_PER_READ = 128 };
// A state this small is read whole at the start, so damage to it is found before anything runs.
enum { SMALL_STATE = 2048, BYTES_PER_ENTRY_READ = 1024 };

static void count_as_warm(state_table_t *table, int64_t deadline) {
    state_t *self = table->state;
    if (deadline != TIME_NEVER && --self->cold_deadlines == 0)
        deadline_heap_set_elsewhere(&self->deadlines, TIME_NEVER);
    if (--table->cold > 0)
        return;
    self->bytes -= table->filter.count * sizeof *table->filter.words;
    free(table->filter.words);
    table->filter = (key_filter_t){0};
}

static entry_t *load(state_table_t *table, unsigned group, text_t key, uint64_t hash, text_t value) {
    state_t *self = table->state;
    unpacker_t in = {.rest = value};
    state_key_t whole = {key, (size_t)unpack_integer(&in)};
    int64_t deadline = unpack_nil(&in) ? TIME_NEVER : unpack_integer(&in);
    if (in.failed || whole.routed > key.size || state_key_group(whole) != group || table->cold == 0 ||
        (deadline != TIME_NEVER && self->cold_deadlines == 0)) {
        state_fail_damaged(self);
        return NULL;
    }
    entry_t *entry = table_add_entry(table, whole, hash);
    table->kind.load(table->owner, entry_body(entry), &in);
    if (in.failed || in.rest.size) {
        table_release(table, entry);
        table_forget(table, entry);
        state_fail_damaged(self);
        return NULL;
    }
    entry->is_stored = true;
    entry->marks = table->kind.marks ? table->kind.marks(entry_body(entry)) : 0;
    deadline_heap_set(&self->deadlines, entry, deadline);
    count_as_warm(table, deadline);
    if (table->kind.weigh)
        evicting_weigh(table, entry);
    return entry;
}

entry_t *loading_fetch(state_table_t *table, state_key_t key, uint64_t hash) {
    state_t *self = table->state;
    bool found = false;
    if (!key_filter_may_have(&table->filter, hash))
        return NULL;
    text_t address = address_of_entry(self, table->number, key);
    unsigned group = address_group(address_rest(self, address));
    if (!state_owns(self, group) || !state_get(self, address, &found) || !found)
        return NULL;
    return load(table, group, key.bytes, hash, buffer_text(&self->read));
}

entry_t *loading_adopt(state_table_t *table, unsigned group, text_t key, text_t value) {
    uint64_t hash = entry_index_hash(&table->index, key);
    entry_t *entry = entry_index_find(&table->index, hash, key);
    return entry ? entry : load(table, group, key, hash, value);
}

// Deadlines

static void set_cold_from(state_t *self, text_t position) {
    self->cold_from.size = 0;
    buffer_append_text(&self->cold_from, position);
    deadline_heap_set_elsewhere(&self->deadlines, address_time(position));
}

static text_t position_of(state_t *self, const entry_t *entry) {
    return address_rest(self, address_of_deadline(self, entry->deadline, entry->table, entry_key(entry)));
}

static bool precedes_the_cold(state_t *self, const entry_t *entry) {
    if (entry->deadline != self->deadlines.elsewhere)
        return entry->deadline < self->deadlines.elsewhere;
    return text_compare(position_of(self, entry), buffer_text(&self->cold_from)) < 0;
}

void loading_note_cold(state_t *self, const entry_t *entry) {
    self->cold_deadlines++;
    if (precedes_the_cold(self, entry))
        set_cold_from(self, position_of(self, entry));
}

typedef struct {
    state_t *state;
    size_t rows_left;
    size_t most_bytes;
    bool has_stopped;
} reading_t;

static bool has_read_enough(reading_t *reading) {
    reading->has_stopped = reading->rows_left-- == 0 || reading->state->bytes > reading->most_bytes;
    return reading->has_stopped;
}

static bool read_deadline(void *object, text_t rest, text_t value) {
    reading_t *reading = object;
    state_t *self = reading->state;
    unpacker_t in = {.rest = value};
    size_t routed = (size_t)unpack_integer(&in);
    if (in.failed || rest.size < APPOINTMENT_SIZE || routed > rest.size - APPOINTMENT_SIZE ||
        (uint8_t)rest.data[APPOINTMENT_SIZE - 1] >= self->table_count)
        return state_fail_damaged(self);
    if (has_read_enough(reading)) {
        set_cold_from(self, rest);
        return false;
    }
    state_table_t *table = self->tables[(uint8_t)rest.data[APPOINTMENT_SIZE - 1]];
    state_key_t key = {text_after(rest, APPOINTMENT_SIZE), routed};
    uint64_t hash = entry_index_hash(&table->index, key.bytes);
    if (!state_owns(self, state_key_group(key)) || entry_index_find(&table->index, hash, key.bytes))
        return true;
    entry_t *entry = loading_fetch(table, key, hash);
    if (!entry || entry->deadline != address_time(rest))
        return state_fail_damaged(self);
    entry->is_used = true;
    return self->cold_deadlines > 0;
}

bool loading_promote(state_t *self) {
    deadline_heap_t *heap = &self->deadlines;
    int64_t due = heap->earliest;
    while (heap->elsewhere <= due && heap->elsewhere != TIME_NEVER &&
           !(heap->next && precedes_the_cold(self, heap->next->entry))) {
        reading_t reading = {self, DEADLINES_PER_READ, self->bytes + evicting_step(self), false};
        state_scan(self, address_of_kind(self, STORED_DEADLINE), buffer_text(&self->cold_from), read_deadline,
                   &reading);
        if (!reading.has_stopped && self->cold_deadlines)
            state_fail_damaged(self);
    }
    return heap->next && heap->next->time <= due;
}

// Starting

static bool read_entry(void *object, text_t rest, text_t value) {
    reading_t *reading = object;
    state_t *self = reading->state;
    if (rest.size < ADDRESS_SIZE || address_group(rest) >= KEY_GROUPS || (uint8_t)rest.data[2] >= self->table_count)
        return state_fail_damaged(self);
    if (!state_owns(self, address_group(rest)))
        return false;
    if (has_read_enough(reading)) {
        self->warm_from.size = 0;
        buffer_append_text(&self->warm_from, rest);
        return false;
    }
    loading_adopt(self->tables[(uint8_t)rest.data[2]], address_group(rest), text_after(rest, ADDRESS_SIZE), value);
    return state_cold_count(self) > 0;
}

bool loading_warm(state_t *self, size_t count) {
    if (state_cold_count(self) == 0 || self->bytes + evicting_step(self) >= self->allowance)
        self->warm_from.size = 0;
    if (self->warm_from.size == 0)
        return false;
    reading_t reading = {self, count, self->bytes + count * BYTES_PER_ENTRY_READ, false};
    state_scan(self, address_of_kind(self, STORED_ENTRY), buffer_text(&self->warm_from), read_entry, &reading);
    // Eviction ends the reading, so an entry that is still cold at its end is one that the store has lost.
    if (!reading.has_stopped && state_cold_count(self))
        state_fail_damaged(self);
    return self->warm_from.size > 0;
}

static bool load_whole(state_table_t *table) {
    state_t *self = table->state;
    for (unsigned group = 0; table->cold && group < KEY_GROUPS; group++)
        if (tallies_has_entries(table, group))
            state_scan(self, address_of_group(self, STORED_ENTRY, group, table->number), TEXT(""), read_entry,
                       &(reading_t){self, SIZE_MAX, SIZE_MAX, false});
    return table->cold == 0 || state_fail_damaged(self);
}

static bool take_up(state_t *self) {
    unsigned first_group = (unsigned)((self->lane.index * KEY_GROUPS + self->lane.count - 1) / self->lane.count);
    buffer_append_text(&self->warm_from, address_rest(self, address_of_group(self, STORED_ENTRY, first_group, 0)));
    if (!saving_undo(self) || !tallies_restore(self))
        return false;
    set_cold_from(self, address_rest(self, address_of_deadline(self, self->deadlines.elsewhere, 0, TEXT(""))));
    if (state_cold_count(self) <= SMALL_STATE)
        loading_warm(self, SMALL_STATE);
    for (size_t i = 0; i < self->table_count; i++)
        if (!self->tables[i]->kind.spills && !load_whole(self->tables[i]))
            return false;
    state_settle(self);
    return !state_has_failed(self);
}

bool state_restore(state_t *self, store_t *store, lane_t lane, tocsin_error_t *err) {
    self->store = store;
    self->lane = lane;
    if (take_up(self))
        return true;
    *err = self->failure;
    return false;
}
