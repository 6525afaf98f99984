// Entries reach the store in two ways. A snapshot's go with their epoch. When changes outgrow memory before the epoch
// comes, as when one watermark closes a million windows, they are written ahead of it, each batch with a record that
// undoes it. The epoch deletes those records, and a start that finds any applies them.
#include "runtime/state/parts.h"

#include "runtime/memory.h"

#include <assert.h>
#include <endian.h>
#include <stdlib.h>

enum { PREFETCH_DISTANCE = 8, AHEAD_BYTES = 2 << 20 };
// Freeing a buried entry takes about as long as saving this much.
enum { BYTES_PER_BURIED = 32 };

// Where an entry's change goes.
typedef struct {
    batch_t *batch;
    buffer_t *undo; // May be NULL.
    bool is_ahead;
} destination_t;

static text_t stored_value_of(state_t *self, entry_t *entry) {
    const state_table_t *table = self->tables[entry->table];
    self->value.size = 0;
    pack_integer(&self->value, entry->routed);
    if (entry->deadline == TIME_NEVER)
        pack_nil(&self->value);
    else
        pack_integer(&self->value, entry->deadline);
    table->kind.save(table->owner, entry_body(entry), &self->value);
    return buffer_text(&self->value);
}

static void note_undo(buffer_t *undo, text_t address, const buffer_t *old_value) {
    if (!undo)
        return;
    pack_bytes(undo, address);
    if (old_value)
        pack_bytes(undo, buffer_text(old_value));
    else
        pack_nil(undo);
}

static void move_deadline(state_t *self, const entry_t *entry, int64_t stored_deadline, destination_t to) {
    self->value.size = 0;
    pack_integer(&self->value, entry->routed);
    if (stored_deadline != TIME_NEVER) {
        text_t address = address_of_deadline(self, stored_deadline, entry->table, entry_key(entry));
        batch_delete(to.batch, address);
        note_undo(to.undo, address, &self->value);
    }
    if (entry->deadline != TIME_NEVER) {
        text_t address = address_of_deadline(self, entry->deadline, entry->table, entry_key(entry));
        batch_put(to.batch, address, buffer_text(&self->value));
        note_undo(to.undo, address, NULL);
        self->latest = time_max(self->latest, entry->deadline);
    }
}

static void write_entry(state_t *self, entry_t *entry, int64_t stored_deadline, destination_t to) {
    state_table_t *table = self->tables[entry->table];
    bool is_live = !entry->is_removed;
    text_t address = address_of_entry(self, entry->table, entry_state_key(entry));
    unsigned group = address_group(address_rest(self, address));
    if (to.undo && !entry->has_undo) {
        bool found = false;
        if (entry->is_stored && state_get(self, address, &found) && !found)
            state_fail_damaged(self);
        note_undo(to.undo, address, found ? &self->read : NULL);
    }
    entry->has_undo = false;
    if (is_live)
        batch_put(to.batch, address, stored_value_of(self, entry));
    else if (entry->is_stored)
        batch_delete(to.batch, address);
    if (stored_deadline != entry->deadline)
        move_deadline(self, entry, stored_deadline, to);

    unsigned marks = is_live && table->kind.marks ? table->kind.marks(entry_body(entry)) : 0;
    if (entry->is_stored == is_live && stored_deadline == entry->deadline && marks == entry->marks)
        return;
    if (entry->is_stored)
        tallies_add(table, group, stored_deadline, entry->marks, -1, to.is_ahead);
    if (is_live)
        tallies_add(table, group, entry->deadline, marks, 1, to.is_ahead);
    entry->marks = marks;
    entry->is_stored = is_live;
}

// Snapshots

void saving_save(state_t *self, entry_t *entry) {
    write_entry(self, entry, change_list_remove(&self->closed, entry), (destination_t){.batch = self->batch});
    entry->generation = self->generation;
}

bool saving_exhume(state_t *self, size_t count) {
    if (self->buried_are_in_flight)
        return false;
    for (; count && self->buried.count; count--) {
        entry_t *entry = self->buried.items[--self->buried.count].entry;
        table_forget(self->tables[entry->table], entry);
    }
    return self->buried.count > 0;
}

// A later record sorts first, which is the order in which to apply them.
static text_t address_of_undo(state_t *self, uint64_t number) {
    uint64_t code = htobe64(~number);
    address_of_kind(self, STORED_UNDO);
    buffer_append_char(&self->key, (char)self->lane.index);
    buffer_append(&self->key, &code, sizeof code);
    return buffer_text(&self->key);
}

void state_committed(state_t *self) {
    if (!self->batch)
        self->awaits_commit = self->buried_are_in_flight = false;
}

void state_begin_snapshot(state_t *self, batch_t *batch) {
    assert(self->closed.count == 0);
    if (!self->is_durable)
        return;
    change_list_t emptied = self->closed;
    self->closed = self->open;
    self->open = emptied;
    self->open_list = self->open_list == FIRST_LIST ? SECOND_LIST : FIRST_LIST;
    self->batch = batch;
    // When this wraps, an old entry may seem to be in flight. That only keeps it in memory for one more epoch.
    self->generation = self->generation % UINT8_MAX + 1;
    self->awaits_commit = true;
    self->buried_are_in_flight = false;
    buffer_free(&self->undo);
    self->snapshot_earliest = self->deadlines.earliest;
    for (; self->first_undo < self->next_undo; self->first_undo++)
        batch_delete(batch, address_of_undo(self, self->first_undo));
    for (size_t i = 0; i < self->table_count; i++)
        tallies_begin_snapshot(self->tables[i]);
}

static void save_last(state_t *self) {
    change_list_t *closed = &self->closed;
    if (closed->count > PREFETCH_DISTANCE)
        __builtin_prefetch(closed->items[closed->count - PREFETCH_DISTANCE].entry);
    entry_t *entry = closed->items[closed->count - 1].entry;
    state_table_t *table = self->tables[entry->table];
    saving_save(self, entry);
    if (!entry->is_removed)
        return;
    if (table->kind.spills)
        change_list_add(&self->buried, entry, BURIED_LIST);
    else
        table_forget(table, entry);
}

bool state_continue_snapshot(state_t *self, size_t bytes) {
    if (!self->batch)
        return true;
    if (saving_exhume(self, bytes / BYTES_PER_BURIED + 1))
        return false;
    self->buried_are_in_flight = true;
    for (size_t start = self->batch->changes.size; self->closed.count;) {
        save_last(self);
        if (self->closed.count && self->batch->changes.size - start >= bytes)
            return false;
    }
    for (size_t i = 0; i < self->table_count; i++)
        tallies_save(self->tables[i], self->batch);
    self->batch = NULL;
    return true;
}

// Writing ahead

// A record may restore an entry that was never written ahead, since the epoch that has its change deletes the record.
void saving_note_fetched(state_t *self, entry_t *entry) {
    if (!self->is_durable || self->undo.size >= AHEAD_BYTES)
        return;
    note_undo(&self->undo, address_of_entry(self, entry->table, entry_state_key(entry)), &self->read);
    entry->has_undo = true;
}

// Entries that leave the list are replaced by its last, which are the newest, so the position passes over those.
static bool gather(state_t *self, destination_t to) {
    for (size_t left = self->open.count; left && self->open.count; left--) {
        if (to.batch->changes.size >= AHEAD_BYTES)
            return true;
        self->ahead_position = self->ahead_position + 1 < self->open.count ? self->ahead_position + 1 : 0;
        entry_t *entry = self->open.items[self->ahead_position].entry;
        state_table_t *table = self->tables[entry->table];
        if (!table->kind.spills || state_is_in_flight(self, entry) || entry == self->firing)
            continue;
        write_entry(self, entry, change_list_remove(&self->open, entry), to);
        if (entry->is_removed)
            table_forget(table, entry);
    }
    return false;
}

bool saving_write_ahead(state_t *self) {
    tocsin_error_t err;
    assert(self->store || !self->is_durable);
    if (!self->store && !(self->store = budget_scratch(self->budget, &err)))
        return state_fail(self, &err);
    batch_t batch = {0};
    bool has_more = gather(self, (destination_t){&batch, self->is_durable ? &self->undo : NULL, true});
    if (batch.count && self->undo.size) {
        batch_put(&batch, address_of_undo(self, self->next_undo++), buffer_text(&self->undo));
        buffer_free(&self->undo);
    }
    if (batch.count && !state_has_failed(self) && !self->store->write(self->store, &batch, &err))
        state_fail(self, &err);
    batch_free(&batch);
    return has_more && !state_has_failed(self);
}

static bool list_undo(void *names, text_t rest, text_t value) {
    (void)value;
    pack_bytes(names, rest);
    return true;
}

static bool apply_undo(state_t *self, text_t name) {
    address_of_kind(self, STORED_UNDO);
    buffer_append_text(&self->key, name);
    bool found = false;
    if (!state_get(self, buffer_text(&self->key), &found))
        return false;
    batch_t batch = {0};
    batch_delete(&batch, buffer_text(&self->key));
    unpacker_t in = {.rest = buffer_text(&self->read), .failed = !found};
    while (in.rest.size && !in.failed) {
        text_t address = unpack_bytes(&in);
        in.failed |= !store_key_has_prefix(address, (text_t){self->key.data, self->prefix_size});
        if (unpack_nil(&in))
            batch_delete(&batch, address);
        else
            batch_put(&batch, address, unpack_bytes(&in));
    }
    tocsin_error_t err;
    bool ok =
        in.failed ? state_fail_damaged(self) : self->store->write(self->store, &batch, &err) || state_fail(self, &err);
    batch_free(&batch);
    return ok;
}

bool saving_undo(state_t *self) {
    buffer_t names = {0};
    bool ok = state_scan(self, address_of_kind(self, STORED_UNDO), TEXT(""), list_undo, &names);
    for (unpacker_t in = {.rest = buffer_text(&names)}; ok && in.rest.size;)
        ok = apply_undo(self, unpack_bytes(&in));
    buffer_free(&names);
    return ok;
}
