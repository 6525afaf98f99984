#include "runtime/state/transfer.h"

#include "runtime/state/parts.h"

#include <stdatomic.h>

enum { DELETES_PER_BATCH = 1 << 16 };

// Follows a node's prefix in the scratch store, where the instance that it replaces has its own entries.
#define SERIAL_KIND 'g'

typedef struct {
    state_table_t *table;
    batch_t *batch;
    buffer_t key, value;
} export_t;

// Puts `value` at an address of the state's, as it is in a checkpoint.
static void export_pair(export_t *self, text_t address) {
    const state_t *state = self->table->state;
    self->key.size = 0;
    buffer_append(&self->key, address.data, state->prefix_size - state->serial_size);
    buffer_append_text(&self->key, text_after(address, state->prefix_size));
    batch_put(self->batch, buffer_text(&self->key), buffer_text(&self->value));
    self->value.size = 0;
}

static void export_entry(void *object, const void *body) {
    export_t *self = object;
    state_table_t *table = self->table;
    const entry_t *entry = entry_of_body(body);
    pack_integer(&self->value, entry->routed);
    if (entry->deadline == TIME_NEVER)
        pack_nil(&self->value);
    else
        pack_integer(&self->value, entry->deadline);
    table->kind.save(table->owner, body, &self->value);
    export_pair(self, address_of_entry(table->state, table->number, entry_state_key(entry)));
}

void state_export(state_t *self, lane_t lane, batch_t *batch) {
    export_t export = {.batch = batch};
    for (size_t i = 0; i < self->table_count; i++) {
        state_each(export.table = self->tables[i], export_entry, &export);
        pack_integer(&export.value, (int64_t)export.table->count);
        export_pair(&export, address_of_group(self, STORED_TALLY, (unsigned)lane.index, export.table->number));
    }
    buffer_free(&export.key);
    buffer_free(&export.value);
}

// It is tallied as if it were stored, since that is how an operator learns what it starts with.
static bool import_entry(void *object, text_t key, text_t value, tocsin_error_t *err) {
    (void)err;
    state_t *self = object;
    text_t rest = text_after(key, self->prefix_size - self->serial_size + 1);
    unsigned group = address_group(rest);
    if (!state_owns(self, group))
        return true;
    if ((uint8_t)rest.data[ADDRESS_SIZE - 1] >= self->table_count)
        return state_fail_damaged(self);
    state_table_t *table = self->tables[(uint8_t)rest.data[ADDRESS_SIZE - 1]];
    unpacker_t in = {.rest = value};
    state_key_t whole = {text_after(rest, ADDRESS_SIZE), (size_t)unpack_integer(&in)};
    int64_t deadline = unpack_nil(&in) ? TIME_NEVER : unpack_integer(&in);
    void *entry = state_touch(table, whole, NULL);
    table->kind.load(table->owner, entry, &in);
    if (in.failed || in.rest.size)
        return state_fail_damaged(self);
    state_schedule(table, entry, deadline);
    if (deadline != TIME_NEVER)
        self->latest = time_max(self->latest, deadline);
    tallies_add(table, group, deadline, table->kind.marks ? table->kind.marks(entry) : 0, 1, false);
    if (self->is_unsettled)
        state_settle(self);
    return !state_has_failed(self);
}

bool state_import(state_t *self, store_t *store, lane_t lane, tocsin_error_t *err) {
    static _Atomic uint64_t serials;
    buffer_t prefix = {0};
    buffer_append_text(&prefix, address_of_kind(self, STORED_ENTRY));
    uint64_t serial = atomic_fetch_add(&serials, 1);
    address_of_kind(self, SERIAL_KIND);
    buffer_append(&self->key, &serial, sizeof serial);
    self->serial_size = self->key.size - self->prefix_size;
    self->prefix_size = self->key.size;
    self->lane = lane;
    bool ok = store->scan(store, buffer_text(&prefix), import_entry, self, err);
    buffer_free(&prefix);
    if (state_has_failed(self))
        *err = self->failure;
    return ok;
}

static bool delete_some(void *object, text_t key, text_t value, tocsin_error_t *err) {
    (void)value, (void)err;
    batch_t *batch = object;
    batch_delete(batch, key);
    return batch->count < DELETES_PER_BATCH;
}

void state_clear_scratch(state_t *self) {
    tocsin_error_t ignored; // What is left there is never read, and goes with the process.
    for (const char *kind = (const char[]){STORED_DEADLINE, STORED_ENTRY, 0}; *kind; kind++) {
        for (bool has_more = !self->is_durable && self->store; has_more;) {
            batch_t batch = {0};
            self->store->scan(self->store, address_of_kind(self, (stored_kind_t)*kind), delete_some, &batch, &ignored);
            has_more = self->store->write(self->store, &batch, &ignored) && batch.count == DELETES_PER_BATCH;
            batch_free(&batch);
        }
    }
}
