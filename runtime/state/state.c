// Changes are tracked on two lists. An entry joins the open list when it first changes. A snapshot begins by swapping
// the lists, and is whole when it has emptied the closed one; an entry on it that is about to change leaves early.
//
// A removed entry whose key is in the store stays in the index, marked, until the store has its deletion. So a key has
// one entry and one change in each snapshot, however often it is removed and made again.
#include "runtime/state/parts.h"

#include "runtime/memory.h"

#include <assert.h>
#include <stdlib.h>

enum { FIRST_LIST_CAPACITY = 64 };
// What an entry costs in malloc, the index, the heap and a list of changes.
enum { ENTRY_OVERHEAD = 80 };

void change_list_add(change_list_t *list, entry_t *entry, uint8_t name) {
    if (list->count == list->capacity) {
        assert(list->count < UINT32_MAX);
        list->capacity = list->capacity ? 2 * list->capacity : FIRST_LIST_CAPACITY;
        list->items = memory_resize(list->items, list->capacity, sizeof *list->items);
    }
    entry->list = name;
    entry->list_position = (uint32_t)list->count;
    list->items[list->count++] = (listed_t){entry, entry->deadline};
}

int64_t change_list_remove(change_list_t *list, entry_t *entry) {
    listed_t *item = &list->items[entry->list_position];
    int64_t stored_deadline = item->stored_deadline;
    *item = list->items[--list->count];
    item->entry->list_position = entry->list_position;
    entry->list = CLEAN;
    return stored_deadline;
}

static void join_open_list(state_t *self, entry_t *entry) {
    if (entry->list == BURIED_LIST)
        change_list_remove(&self->buried, entry);
    else if (entry->list != CLEAN)
        saving_save(self, entry);
    change_list_add(&self->open, entry, self->open_list);
}

static inline void will_change(state_t *self, entry_t *entry) {
    if (entry->list != self->open_list)
        join_open_list(self, entry);
}

// An entry is weighed after the change: when the operator has returned, or has gone on to another.
static void watch_change(state_table_t *table, entry_t *entry) {
    if (table->observe)
        table->observe(table->observer, entry_state_key(entry), true);
    if (!table->kind.weigh || entry == table->unweighed || entry_weight(entry)->credit-- > 0)
        return;
    if (table->unweighed)
        evicting_weigh(table, table->unweighed);
    table->unweighed = entry;
    table->state->is_unsettled = true;
}

static size_t cost_of(const entry_t *entry) {
    return ENTRY_OVERHEAD + entry->key_offset + entry->key_size;
}

entry_t *table_add_entry(state_table_t *table, state_key_t key, uint64_t hash) {
    assert(key.routed <= key.bytes.size && key.bytes.size <= UINT32_MAX);
    entry_t *entry = memory_alloc(table->key_offset + key.bytes.size);
    *entry = (entry_t){.deadline = TIME_NEVER,
                       .key_offset = (uint32_t)table->key_offset,
                       .key_size = (uint32_t)key.bytes.size,
                       .routed = (uint32_t)key.routed,
                       .table = table->number};
    memset(entry_body(entry), 0, table->key_offset - sizeof *entry);
    if (key.bytes.size)
        memcpy((char *)entry + table->key_offset, key.bytes.data, key.bytes.size);
    entry_index_add(&table->index, hash, entry);
    table->state->resident++;
    state_grow(table->state, cost_of(entry));
    return entry;
}

void table_release(state_table_t *table, entry_t *entry) {
    if (table->kind.release)
        table->kind.release(table->owner, entry_body(entry));
    if (table->kind.weigh) {
        table->state->bytes -= entry_weight(entry)->bytes;
        *entry_weight(entry) = (weight_t){0};
    }
    if (entry == table->unweighed)
        table->unweighed = NULL;
}

void table_forget(state_table_t *table, entry_t *entry) {
    table->state->resident--;
    table->state->bytes -= cost_of(entry);
    entry_index_remove(&table->index, entry);
    free(entry);
}

const void *state_find(state_table_t *table, state_key_t key) {
    uint64_t hash = entry_index_hash(&table->index, key.bytes);
    entry_t *entry = entry_index_find(&table->index, hash, key.bytes);
    if (!entry && table->cold)
        entry = loading_fetch(table, key, hash);
    if (!entry || entry->is_removed)
        return NULL;
    entry->is_used = true;
    if (table->observe)
        table->observe(table->observer, key, false);
    return entry_body(entry);
}

void *state_touch(state_table_t *table, state_key_t key, bool *created_p) {
    uint64_t hash = entry_index_hash(&table->index, key.bytes);
    entry_t *entry = entry_index_find(&table->index, hash, key.bytes);
    if (!entry && table->cold && (entry = loading_fetch(table, key, hash)))
        saving_note_fetched(table->state, entry);
    bool is_new = !entry || entry->is_removed;
    if (created_p)
        *created_p = is_new;
    if (!entry)
        entry = table_add_entry(table, key, hash);
    will_change(table->state, entry);
    if (entry->is_removed) {
        entry->is_removed = false;
        memset(entry_body(entry), 0, table->entry_size);
    }
    table->count += is_new;
    entry->is_used = true;
    if (table->is_watched)
        watch_change(table, entry);
    return entry_body(entry);
}

void *state_change(state_table_t *table, const void *entry) {
    will_change(table->state, entry_of_body(entry));
    if (table->is_watched)
        watch_change(table, entry_of_body(entry));
    return (void *)entry;
}

void state_remove(state_table_t *table, const void *entry) {
    state_t *self = table->state;
    entry_t *header = entry_of_body(entry);
    assert(!header->is_removed);
    will_change(self, header);
    if (table->observe)
        table->observe(table->observer, entry_state_key(header), true);
    deadline_heap_set(&self->deadlines, header, TIME_NEVER);
    table_release(table, header);
    table->count--;
    header->is_removed = true;
    if (header->list != CLEAN) {
        if (header->is_stored || state_is_in_flight(self, header))
            return;
        change_list_remove(&self->open, header);
    }
    table_forget(table, header);
}

state_key_t state_key_of(const state_table_t *table, const void *entry) {
    (void)table;
    return entry_state_key(entry_of_body(entry));
}

void state_schedule(state_table_t *table, void *entry, int64_t deadline) {
    state_t *self = table->state;
    will_change(self, entry_of_body(entry));
    if (entry_of_body(entry) == self->firing)
        deadline_heap_renew(&self->deadlines, self->firing, deadline);
    else
        deadline_heap_set(&self->deadlines, entry_of_body(entry), deadline);
}

int64_t state_deadline_of(const state_table_t *table, const void *entry) {
    (void)table;
    return entry_of_body(entry)->deadline;
}

size_t state_count(const state_table_t *table) {
    return table->count;
}

void state_save_nothing(void *owner, const void *entry, buffer_t *out) {
    (void)owner, (void)entry, (void)out;
}

void state_load_nothing(void *owner, void *entry, unpacker_t *in) {
    (void)owner, (void)entry, (void)in;
}

state_t *state_new(const char *node, bool durable) {
    state_t *self = memory_alloc(sizeof *self);
    *self = (state_t){.open_list = durable ? FIRST_LIST : CLEAN,
                      .threshold = SIZE_MAX,
                      .deadlines = {.earliest = TIME_NEVER, .elsewhere = TIME_NEVER},
                      .is_durable = durable,
                      .lane = {0, 1},
                      .latest = TIME_MIN,
                      .allowance = SIZE_MAX};
    buffer_append(&self->key, node, strlen(node) + 1);
    self->prefix_size = self->key.size;
    return self;
}

state_t *state_new_apart(const char *node, char kind, bool durable) {
    state_t *self = state_new(node, durable);
    self->prefix_size = address_of_kind(self, (stored_kind_t)kind).size;
    return self;
}

void state_set_budget(state_t *self, budget_t *budget, lane_t lane) {
    assert(self->table_count == 0);
    self->budget = budget;
    self->lane = lane;
    self->open_list = FIRST_LIST;
}

void state_on_failure(state_t *self, void (*fail)(void *listener, const tocsin_error_t *failure), void *listener) {
    self->fail = fail;
    self->listener = listener;
}

static void destroy_entry(void *table, entry_t *entry) {
    if (!entry->is_removed)
        table_release(table, entry);
    free(entry);
}

void state_destroy(state_t **self_p) {
    state_t *self = *self_p;
    if (!self)
        return;
    if (self->has_share)
        budget_leave(self->budget, &self->share);
    for (size_t i = 0; i < self->table_count; i++) {
        state_table_t *table = self->tables[i];
        entry_index_each(&table->index, destroy_entry, table);
        entry_index_free(&table->index);
        tallies_free(table);
        free(table->filter.words);
        free(table);
    }
    free(self->tables);
    free(self->open.items);
    free(self->closed.items);
    free(self->buried.items);
    deadline_heap_free(&self->deadlines);
    buffer_t *buffers[] = {&self->key, &self->value, &self->cold_from, &self->warm_from, &self->read, &self->undo};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    free(self);
    *self_p = NULL;
}

state_table_t *state_add_table(state_t *self, const state_class_t *kind, size_t entry_size, void *owner) {
    assert(self->table_count <= UINT8_MAX && entry_size <= UINT32_MAX / 2);
    state_table_t *table = memory_alloc(sizeof *table);
    *table = (state_table_t){.state = self,
                             .kind = *kind,
                             .owner = owner,
                             .entry_size = entry_size,
                             .key_offset = sizeof(entry_t) + entry_size,
                             .number = (uint8_t)self->table_count};
    if (!self->budget)
        table->kind.weigh = NULL;
    if (table->kind.weigh) {
        table->is_watched = true;
        table->key_offset += -entry_size % sizeof(weight_t) + sizeof(weight_t);
    }
    if (kind->spills && self->budget && !self->has_share) {
        budget_join(self->budget, &self->share);
        self->has_share = true;
        self->threshold = 0;
    }
    entry_index_init(&table->index);
    self->tables = memory_resize(self->tables, self->table_count + 1, sizeof *self->tables);
    self->tables[self->table_count++] = table;
    return table;
}

void state_observe(state_table_t *table, state_observer_t *observe, void *observer) {
    table->observe = observe;
    table->observer = observer;
    table->is_watched = true;
}

size_t state_key_count(const state_t *self) {
    return self->table_count ? self->tables[0]->count : 0;
}

size_t state_memory_size(const state_t *self) {
    return self->bytes;
}

size_t state_cold_count(const state_t *self) {
    size_t count = 0;
    for (size_t i = 0; i < self->table_count; i++)
        count += self->tables[i]->cold;
    return count;
}

const int64_t *state_next_deadline(const state_t *self) {
    return &self->deadlines.earliest;
}

void state_fire_next(state_t *self) {
    if (self->deadlines.elsewhere == self->deadlines.earliest && !loading_promote(self))
        return;
    deadline_t due = *self->deadlines.next;
    state_table_t *table = self->tables[due.entry->table];
    state_schedule(table, state_change(table, entry_body(due.entry)), TIME_NEVER);
    self->firing = due.entry;
    if (table->kind.fire)
        table->kind.fire(table->owner, entry_body(due.entry), due.time);
    self->firing = NULL;
    if (self->was_short && ++self->fired >= MOST_FIRED)
        self->is_unsettled = true;
}

int64_t state_latest_restored(const state_t *self) {
    return self->latest;
}

size_t state_change_count(const state_t *self) {
    return self->is_durable ? self->open.count : 0;
}
