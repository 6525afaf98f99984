// Changes are tracked on two lists. An entry joins the open list when it first changes. A snapshot begins by swapping
// the lists, and is whole when it has emptied the closed one; an entry on it that is about to change leaves early.
//
// A removed entry whose key is in the store stays in the index, marked, until a snapshot has written its deletion.
// So a key has one entry and one change in each snapshot, however often it is removed and made again.
#include "runtime/state/state.h"

#include "runtime/memory.h"
#include "runtime/state/deadline_heap.h"
#include "runtime/state/entry_index.h"
#include "runtime/state/stored.h"

#include <assert.h>
#include <stdlib.h>

enum { CLEAN, FIRST_LIST, SECOND_LIST };
// In a stored key, the key group and the table come before the key's bytes.
enum { ADDRESS_SIZE = 3 };
enum { FIRST_LIST_CAPACITY = 64, PREFETCH_DISTANCE = 8 };

typedef struct {
    entry_t **entries;
    size_t count;
    size_t capacity;
} change_list_t;

struct state_table {
    entry_index_t index;
    state_t *state;
    state_class_t kind;
    void *owner;
    size_t entry_size;
    size_t count; // Without the removed.
    uint8_t number;
};

struct state {
    // CLEAN if the state is not durable, so that every entry seems to be on the open list already.
    uint8_t open_list;
    change_list_t open;
    change_list_t closed;
    batch_t *batch; // Of the snapshot under way.
    deadline_heap_t deadlines;
    state_table_t **tables;
    size_t table_count;
    buffer_t key; // Always begins with the prefix of the node's entries.
    size_t prefix_size;
    buffer_t value;
};

static void list_add(change_list_t *list, entry_t *entry) {
    if (list->count == list->capacity) {
        assert(list->count < UINT32_MAX);
        list->capacity = list->capacity ? 2 * list->capacity : FIRST_LIST_CAPACITY;
        list->entries = memory_resize(list->entries, list->capacity, sizeof *list->entries);
    }
    entry->list_position = (uint32_t)list->count;
    list->entries[list->count++] = entry;
}

static void list_remove(change_list_t *list, entry_t *entry) {
    entry_t *last = list->entries[--list->count];
    last->list_position = entry->list_position;
    list->entries[last->list_position] = last;
    entry->list = CLEAN;
}

static text_t stored_key_of(state_t *self, const entry_t *entry) {
    text_t key = entry_key(entry);
    unsigned group = key_group((text_t){key.data, entry->routed});
    unsigned char address[ADDRESS_SIZE] = {group >> 8, group & 0xff, entry->table};
    self->key.size = self->prefix_size;
    buffer_append(&self->key, address, sizeof address);
    buffer_append_text(&self->key, key);
    return buffer_text(&self->key);
}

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

// Moves an entry from the closed list to the snapshot.
static void save(state_t *self, entry_t *entry) {
    list_remove(&self->closed, entry);
    if (entry->is_removed)
        batch_delete(self->batch, stored_key_of(self, entry));
    else
        batch_put(self->batch, stored_key_of(self, entry), stored_value_of(self, entry));
    entry->is_stored = !entry->is_removed;
}

static void join_open_list(state_t *self, entry_t *entry) {
    if (entry->list != CLEAN)
        save(self, entry);
    list_add(&self->open, entry);
    entry->list = self->open_list;
}

static inline void will_change(state_t *self, entry_t *entry) {
    if (entry->list != self->open_list)
        join_open_list(self, entry);
}

// Clean, with a zeroed body.
static entry_t *add_entry(state_table_t *table, state_key_t key, uint64_t hash) {
    assert(key.routed <= key.bytes.size && key.bytes.size <= UINT32_MAX);
    size_t key_offset = sizeof(entry_t) + table->entry_size;
    entry_t *entry = memory_alloc(key_offset + key.bytes.size);
    *entry = (entry_t){.deadline = TIME_NEVER,
                       .key_offset = (uint32_t)key_offset,
                       .key_size = (uint32_t)key.bytes.size,
                       .routed = (uint32_t)key.routed,
                       .table = table->number};
    memset(entry_body(entry), 0, table->entry_size);
    if (key.bytes.size)
        memcpy((char *)entry + key_offset, key.bytes.data, key.bytes.size);
    entry_index_add(&table->index, hash, entry);
    table->count++;
    return entry;
}

static void revive(state_table_t *table, entry_t *entry) {
    entry->is_removed = false;
    memset(entry_body(entry), 0, table->entry_size);
    table->count++;
}

static void release(state_table_t *table, entry_t *entry) {
    if (table->kind.release)
        table->kind.release(table->owner, entry_body(entry));
}

static void forget(state_table_t *table, entry_t *entry) {
    entry_index_remove(&table->index, entry);
    free(entry);
}

const void *state_find(state_table_t *table, state_key_t key) {
    entry_t *entry = entry_index_find(&table->index, entry_index_hash(&table->index, key.bytes), key.bytes);
    return entry && !entry->is_removed ? entry_body(entry) : NULL;
}

void *state_touch(state_table_t *table, state_key_t key, bool *created_p) {
    uint64_t hash = entry_index_hash(&table->index, key.bytes);
    entry_t *entry = entry_index_find(&table->index, hash, key.bytes);
    if (created_p)
        *created_p = !entry || entry->is_removed;
    if (!entry)
        entry = add_entry(table, key, hash);
    will_change(table->state, entry);
    if (entry->is_removed)
        revive(table, entry);
    return entry_body(entry);
}

void *state_change(state_table_t *table, const void *entry) {
    will_change(table->state, entry_of_body(entry));
    return (void *)entry;
}

void state_remove(state_table_t *table, const void *entry) {
    state_t *self = table->state;
    entry_t *header = entry_of_body(entry);
    assert(!header->is_removed);
    will_change(self, header);
    deadline_heap_set(&self->deadlines, header, TIME_NEVER);
    release(table, header);
    table->count--;
    header->is_removed = true;
    if (header->list != CLEAN) {
        if (header->is_stored)
            return;
        list_remove(&self->open, header);
    }
    forget(table, header);
}

state_key_t state_key_of(const state_table_t *table, const void *entry) {
    (void)table;
    const entry_t *header = entry_of_body(entry);
    return (state_key_t){entry_key(header), header->routed};
}

void state_schedule(state_table_t *table, void *entry, int64_t deadline) {
    will_change(table->state, entry_of_body(entry));
    deadline_heap_set(&table->state->deadlines, entry_of_body(entry), deadline);
}

int64_t state_deadline_of(const state_table_t *table, const void *entry) {
    (void)table;
    return entry_of_body(entry)->deadline;
}

size_t state_count(const state_table_t *table) {
    return table->count;
}

typedef struct {
    void (*visit)(void *self, const void *entry);
    void *self;
} visitor_t;

static void visit_unless_removed(void *context, entry_t *entry) {
    const visitor_t *visitor = context;
    if (!entry->is_removed)
        visitor->visit(visitor->self, entry_body(entry));
}

void state_each(state_table_t *table, void (*visit)(void *self, const void *entry), void *self) {
    entry_index_each(&table->index, visit_unless_removed, &(visitor_t){visit, self});
}

bool state_walk(state_table_t *table, uint64_t *cursor_p, void (*visit)(void *self, const void *entry), void *self) {
    return entry_index_walk(&table->index, cursor_p, visit_unless_removed, &(visitor_t){visit, self});
}

const void *state_seek(const state_table_t *table, uint64_t *place_p) {
    entry_slot_t slot = entry_index_seek(&table->index, *place_p);
    *place_p = slot.hash;
    return slot.entry ? entry_body(slot.entry) : NULL;
}

state_t *state_new(const char *node, bool durable) {
    state_t *self = memory_zalloc(1, sizeof *self);
    self->open_list = durable ? FIRST_LIST : CLEAN;
    self->deadlines.earliest = TIME_NEVER;
    stored_key(&self->key, node, STORED_ENTRY);
    self->prefix_size = self->key.size;
    return self;
}

static void destroy_entry(void *table, entry_t *entry) {
    if (!entry->is_removed)
        release(table, entry);
    free(entry);
}

void state_destroy(state_t **self_p) {
    state_t *self = *self_p;
    if (!self)
        return;
    for (size_t i = 0; i < self->table_count; i++) {
        entry_index_each(&self->tables[i]->index, destroy_entry, self->tables[i]);
        entry_index_free(&self->tables[i]->index);
        free(self->tables[i]);
    }
    free(self->tables);
    free(self->open.entries);
    free(self->closed.entries);
    deadline_heap_free(&self->deadlines);
    buffer_free(&self->key);
    buffer_free(&self->value);
    free(self);
    *self_p = NULL;
}

state_table_t *state_add_table(state_t *self, const state_class_t *kind, size_t entry_size, void *owner) {
    assert(self->table_count <= UINT8_MAX && entry_size <= UINT32_MAX - sizeof(entry_t));
    state_table_t *table = memory_alloc(sizeof *table);
    *table = (state_table_t){
        .state = self, .kind = *kind, .owner = owner, .entry_size = entry_size, .number = (uint8_t)self->table_count};
    entry_index_init(&table->index);
    self->tables = memory_resize(self->tables, self->table_count + 1, sizeof *self->tables);
    self->tables[self->table_count++] = table;
    return table;
}

// False if the value is not one that this table's `save` wrote, for a key of that group.
static bool load(state_table_t *table, unsigned group, text_t key, text_t value) {
    unpacker_t in = {.rest = value};
    uint64_t routed = (uint64_t)unpack_integer(&in);
    int64_t deadline = unpack_nil(&in) ? TIME_NEVER : unpack_integer(&in);
    uint64_t hash = entry_index_hash(&table->index, key);
    if (in.failed || routed > key.size || key_group((text_t){key.data, routed}) != group ||
        entry_index_find(&table->index, hash, key))
        return false;
    entry_t *entry = add_entry(table, (state_key_t){key, routed}, hash);
    entry->is_stored = true;
    deadline_heap_set(&table->state->deadlines, entry, deadline);
    table->kind.load(table->owner, entry_body(entry), &in);
    return !in.failed && in.rest.size == 0;
}

typedef struct {
    state_t *state;
    lane_t lane;
} restoration_t;

static bool restore_entry(void *context, text_t key, text_t value, tocsin_error_t *err) {
    const restoration_t *restoration = context;
    state_t *self = restoration->state;
    key = text_after(key, self->prefix_size);
    if (key.size >= ADDRESS_SIZE) {
        const unsigned char *address = (const unsigned char *)key.data;
        unsigned group = (unsigned)address[0] << 8 | address[1];
        if (group < KEY_GROUPS && key_group_lane(group, restoration->lane.count) != restoration->lane.index)
            return true;
        if (address[2] < self->table_count &&
            load(self->tables[address[2]], group, text_after(key, ADDRESS_SIZE), value))
            return true;
    }
    const char *node = self->key.data;
    return tocsin_error_set(err, TOCSIN_ERROR_STATE,
                            "a stored entry of '%s' is damaged; to discard that state, run with --reset-state %.*s",
                            node, (int)strcspn(node, "/"), node);
}

bool state_restore(state_t *self, store_t *store, lane_t lane, tocsin_error_t *err) {
    // One scan, though it passes other lanes' groups: a seek for each group would cross the same deleted keys many
    // times over.
    return store->scan(store, (text_t){self->key.data, self->prefix_size}, restore_entry, &(restoration_t){self, lane},
                       err);
}

size_t state_key_count(const state_t *self) {
    return self->table_count ? self->tables[0]->count : 0;
}

const int64_t *state_next_deadline(const state_t *self) {
    return &self->deadlines.earliest;
}

void state_fire_next(state_t *self) {
    assert(self->deadlines.count > 0);
    deadline_t due = self->deadlines.items[0];
    state_table_t *table = self->tables[due.entry->table];
    state_schedule(table, entry_body(due.entry), TIME_NEVER);
    if (table->kind.fire)
        table->kind.fire(table->owner, entry_body(due.entry), due.time);
}

size_t state_change_count(const state_t *self) {
    return self->open.count;
}

void state_begin_snapshot(state_t *self, batch_t *batch) {
    assert(self->closed.count == 0);
    if (self->open_list == CLEAN)
        return;
    change_list_t emptied = self->closed;
    self->closed = self->open;
    self->open = emptied;
    self->open_list = self->open_list == FIRST_LIST ? SECOND_LIST : FIRST_LIST;
    self->batch = batch;
}

bool state_continue_snapshot(state_t *self, size_t bytes) {
    change_list_t *closed = &self->closed;
    size_t start = closed->count ? self->batch->changes.size : 0;
    while (closed->count) {
        if (closed->count > PREFETCH_DISTANCE)
            __builtin_prefetch(closed->entries[closed->count - PREFETCH_DISTANCE]);
        entry_t *entry = closed->entries[closed->count - 1];
        save(self, entry);
        if (entry->is_removed)
            forget(self->tables[entry->table], entry);
        if (self->batch->changes.size - start >= bytes)
            break;
    }
    return closed->count == 0;
}
