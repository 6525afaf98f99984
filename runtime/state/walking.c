// Visiting a table whose entries come and go between memory and the store.
//
// A walk takes the entries in memory first, in the order of their hashes, and notes those hashes. If any entry was cold
// meanwhile, it then takes the store's keys that it has not noted. Each is looked up as its turn comes.
#include "runtime/state/parts.h"

#include "runtime/memory.h"

#include <stdlib.h>

enum { KEYS_PER_READ = 128 };

typedef struct walk_progress {
    buffer_t keys; // Each is how many bytes are routed, and then the bytes.
    size_t at;
    uint64_t cursor;
    buffer_t hashes; // Ascending.
    uint64_t evictions;
    bool had_cold, is_in_store;
    unsigned group;
    buffer_t from;

    state_table_t *table; // These are for one read.
    size_t rows_left, most_bytes;
} walk_progress_t;

typedef struct {
    state_visitor_t *visit;
    void *self;
} visitor_t;

static void visit_unless_removed(void *context, entry_t *entry) {
    const visitor_t *visitor = context;
    if (!entry->is_removed)
        visitor->visit(visitor->self, entry_body(entry));
}

void state_each_resident(state_table_t *table, state_visitor_t *visit, void *self) {
    entry_index_each(&table->index, visit_unless_removed, &(visitor_t){visit, self});
}

static void add_key(walk_progress_t *self, const entry_t *entry) {
    pack_integer(&self->keys, entry->routed);
    pack_bytes(&self->keys, entry_key(entry));
}

static void list_resident(void *object, entry_t *entry) {
    walk_progress_t *self = object;
    uint64_t hash = entry_index_hash(&self->table->index, entry_key(entry));
    if (entry->is_removed)
        return;
    add_key(self, entry);
    if (self->table->kind.spills && self->table->state->open_list != CLEAN)
        buffer_append(&self->hashes, &hash, sizeof hash);
}

static int compare_hashes(const void *left, const void *right) {
    return (*(const uint64_t *)left > *(const uint64_t *)right) - (*(const uint64_t *)left < *(const uint64_t *)right);
}

static void read_memory(walk_progress_t *self) {
    size_t start = self->hashes.size;
    self->is_in_store = !entry_index_walk(&self->table->index, &self->cursor, list_resident, self);
    if (self->hashes.size > start)
        qsort(self->hashes.data + start, (self->hashes.size - start) / sizeof(uint64_t), sizeof(uint64_t),
              compare_hashes);
    if (self->is_in_store && !self->had_cold && self->evictions == self->table->evictions)
        self->group = KEY_GROUPS;
}

static bool list_stored(void *object, text_t rest, text_t value) {
    walk_progress_t *self = object;
    if (self->rows_left-- == 0 || self->table->state->bytes > self->most_bytes) {
        buffer_append_text(&self->from, rest);
        return false;
    }
    text_t key = text_after(rest, ADDRESS_SIZE);
    uint64_t hash = entry_index_hash(&self->table->index, key);
    if (self->hashes.size &&
        bsearch(&hash, self->hashes.data, self->hashes.size / sizeof hash, sizeof hash, compare_hashes))
        return true;
    const entry_t *entry = loading_adopt(self->table, self->group, key, value);
    if (entry)
        add_key(self, entry);
    return true;
}

static void read_store(walk_progress_t *self) {
    state_t *state = self->table->state;
    for (; self->group < KEY_GROUPS && !tallies_has_entries(self->table, self->group); self->group++)
        self->from.size = 0;
    if (self->group == KEY_GROUPS)
        return;
    buffer_t from = self->from;
    self->from = (buffer_t){0};
    self->rows_left = KEYS_PER_READ;
    self->most_bytes = state->bytes + evicting_step(state);
    state_scan(state, address_of_group(state, STORED_ENTRY, self->group, self->table->number), buffer_text(&from),
               list_stored, self);
    self->group += self->from.size == 0;
    buffer_free(&from);
}

static state_key_t unpack_key(unpacker_t *in) {
    size_t routed = (size_t)unpack_integer(in);
    return (state_key_t){unpack_bytes(in), routed};
}

const void *state_walk_entry(state_table_t *table, state_walker_t *walker) {
    if (!walker->progress) {
        walker->progress = memory_alloc(sizeof *walker->progress);
        *walker->progress = (walk_progress_t){.table = table, .evictions = table->evictions, .had_cold = table->cold};
    }
    walk_progress_t *self = walker->progress;
    if (table->state->is_unsettled)
        state_settle(table->state);
    if (self->at == self->keys.size) {
        self->at = self->keys.size = 0;
        if (self->is_in_store)
            read_store(self);
        else
            read_memory(self);
    }
    walker->is_over = self->keys.size == 0 && self->group == KEY_GROUPS;
    if (self->keys.size == 0)
        return NULL;
    return state_find(table, unpack_key(&(unpacker_t){.rest = text_after(buffer_text(&self->keys), self->at)}));
}

void state_walk_on(state_walker_t *walker) {
    walk_progress_t *self = walker->progress;
    if (self->at == self->keys.size)
        return;
    unpacker_t in = {.rest = text_after(buffer_text(&self->keys), self->at)};
    unpack_key(&in);
    self->at = self->keys.size - in.rest.size;
}

bool state_walk(state_table_t *table, state_walker_t *walker, state_visitor_t *visit, void *self) {
    do {
        const void *entry = state_walk_entry(table, walker);
        state_walk_on(walker);
        if (entry)
            visit(self, entry);
    } while (walker->progress->at < walker->progress->keys.size);
    return walker->progress->group < KEY_GROUPS;
}

void state_walker_free(state_walker_t *walker) {
    if (walker->progress) {
        buffer_free(&walker->progress->keys);
        buffer_free(&walker->progress->hashes);
        buffer_free(&walker->progress->from);
    }
    free(walker->progress);
    *walker = (state_walker_t){0};
}

void state_each(state_table_t *table, state_visitor_t *visit, void *self) {
    if (!table->cold) {
        state_each_resident(table, visit, self);
        return;
    }
    state_walker_t walker = {0};
    while (state_walk(table, &walker, visit, self))
        continue;
    state_walker_free(&walker);
}
