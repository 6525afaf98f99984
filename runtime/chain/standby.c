#include "runtime/chain/standby.h"

#include "runtime/bytes.h"
#include "runtime/chain/seats.h"
#include "runtime/memory.h"

#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

enum { MOST_BYTES = 16 << 20, FIRST_SLOTS = 16 };
// With more keys than this, a member that has no use for their rows but to show them is only told that they are gone.
enum { MOST_TO_SHOW = 1024 };

typedef struct {
    record_t record;
    char *space; // For its values.
    size_t capacity;
} copy_t;

typedef struct tab {
    uint64_t hash;
    text_t key;
    copy_t newest, older;
    const record_t *last; // In one of those.
    struct tab *next_owed;
    bool is_owed;     // Some member may have missed a row since they all caught up.
    bool was_missed;  // Or ever.
    uint64_t awake[]; // The members for which the key is not at rest.
} tab_t;

struct standby {
    const schema_t *schema;
    columns_t keys;
    size_t word_count;
    uint64_t *members;
    uint64_t *vacant; // Those for which every key is at rest.
    port_t **ports;   // By seat.
    buffer_t key;
    uint64_t seed; // So that no sender can choose keys that collide.
    tab_t **slots;
    size_t slot_count, tab_count, bytes;
    tab_t *current; // Of the row that is being passed on.
    tab_t *first_owed, *last_owed;
};

static void forget_all(standby_t *self) {
    for (size_t i = 0; i < self->slot_count; i++) {
        if (self->slots[i]) {
            free(self->slots[i]->newest.space);
            free(self->slots[i]->older.space);
        }
        free(self->slots[i]);
    }
    free(self->slots);
    self->slots = NULL;
    self->slot_count = self->tab_count = self->bytes = 0;
    self->current = self->first_owed = self->last_owed = NULL;
}

static void close_standby(void *object) {
    standby_t *self = object;
    forget_all(self);
    buffer_free(&self->key);
}

standby_t *standby_new(arena_t *arena, const plan_input_t *like, size_t seat_count) {
    standby_t *self = ARENA_NEW(arena, standby_t, 1);
    self->schema = like->from->schema;
    self->seed = (uint64_t)clock_read(CLOCK_MONOTONIC) ^ (uintptr_t)self;
    self->keys = like->resting_keys;
    self->word_count = seats_word_count(seat_count);
    self->members = ARENA_NEW(arena, uint64_t, self->word_count);
    self->vacant = ARENA_NEW(arena, uint64_t, self->word_count);
    self->ports = ARENA_NEW(arena, port_t *, seat_count);
    arena_defer(arena, close_standby, self);
    return self;
}

bool standby_suits(const standby_t *self, const plan_input_t *input) {
    return plan_columns_equal(self->keys, input->resting_keys);
}

void standby_enrol(standby_t *self, port_t *port, size_t seat) {
    seats_add(self->members, seat);
    self->ports[seat] = port;
    port->standby = self;
    port->seat = seat;
}

static inline uint64_t hash_of(const standby_t *self, text_t key) {
    return XXH3_64bits_withSeed(key.data, key.size, self->seed);
}

// The key's slot, or the empty one where it belongs.
static inline tab_t **find_slot(const standby_t *self, text_t key, uint64_t hash) {
    for (size_t at = hash;; at++) {
        tab_t **slot = &self->slots[at & (self->slot_count - 1)];
        const tab_t *tab = *slot;
        if (!tab || (tab->hash == hash && bytes_equal(tab->key, key)))
            return slot;
    }
}

static void grow(standby_t *self) {
    tab_t **old = self->slots;
    size_t old_count = self->slot_count;
    self->slot_count = old_count ? 2 * old_count : FIRST_SLOTS;
    self->slots = memory_zalloc(self->slot_count, sizeof(tab_t *));
    self->bytes += (self->slot_count - old_count) * sizeof(tab_t *);
    for (size_t i = 0; i < old_count; i++)
        if (old[i])
            *find_slot(self, old[i]->key, old[i]->hash) = old[i];
    free(old);
}

static tab_t *add_tab(standby_t *self, text_t key, uint64_t hash) {
    size_t set_size = self->word_count * sizeof(uint64_t), size = sizeof(tab_t) + set_size + key.size;
    tab_t *tab = memory_alloc(size);
    char *bytes = (char *)tab->awake + set_size;
    *tab = (tab_t){.hash = hash, .key = {bytes, key.size}, .newest.record.time = TIME_MIN};
    for (size_t i = 0; i < self->word_count; i++) {
        tab->awake[i] = self->members[i] & ~self->vacant[i];
        tab->was_missed |= self->vacant[i] != 0;
    }
    if (key.size)
        memcpy(bytes, key.data, key.size);
    self->tab_count++;
    self->bytes += size;
    return tab;
}

static void keep_row(standby_t *self, tab_t *tab, const record_t *record) {
    value_t whole = value_items(record->values, self->schema->field_count);
    size_t size = value_borrowed_size(self->schema, whole);
    copy_t *copy = record->time < tab->newest.record.time ? &tab->older : &tab->newest;
    if (size > copy->capacity || !copy->space) {
        free(copy->space);
        copy->space = memory_alloc(size + 1);
        self->bytes += size - copy->capacity;
        copy->capacity = size;
    }
    char *space = copy->space;
    copy->record = (record_t){value_copy_into(self->schema, whole, &space).items, record->time, record->arrival};
    tab->last = &copy->record;
}

static void owe(standby_t *self, tab_t *tab) {
    tab->is_owed = tab->was_missed = true;
    tab->next_owed = NULL;
    *(self->first_owed ? &self->last_owed->next_owed : &self->first_owed) = tab;
    self->last_owed = tab;
}

void standby_note(standby_t *self, const record_t *record, uint64_t *seats) {
    if (self->bytes > MOST_BYTES)
        standby_release(self);
    if (2 * self->tab_count >= self->slot_count)
        grow(self);
    key_of_row(&self->key, self->schema, record->values, self->keys);
    text_t key = buffer_text(&self->key);
    uint64_t hash = hash_of(self, key);
    tab_t **slot = find_slot(self, key, hash);
    if (!*slot)
        *slot = add_tab(self, key, hash);
    else if (!(*slot)->is_owed)
        owe(self, *slot);
    tab_t *tab = self->current = *slot;
    keep_row(self, tab, record);
    for (size_t i = 0; i < self->word_count; i++)
        seats[i] |= tab->awake[i];
}

static void tell(const context_t *context, const tab_t *tab, const record_t *last, bool is_final) {
    const record_t *newest = tab->last ? &tab->newest.record : NULL;
    context->node->op->catch_up(context->instance, &(missed_t){tab->key, newest, last, is_final});
}

void standby_prepare(standby_t *self, size_t seat) {
    tab_t *tab = self->current;
    // A row that is the newest leaves no trace of those before it.
    if (tab->last == &tab->older.record && !seats_have(tab->awake, seat))
        tell(self->ports[seat]->context, tab, NULL, false);
    seats_add(tab->awake, seat);
    seats_remove(self->vacant, seat);
}

static void tell_those_at_rest(const standby_t *self, const tab_t *tab, bool is_final) {
    bool tells_vacant = is_final && self->tab_count <= MOST_TO_SHOW;
    for (size_t word = 0; word < self->word_count; word++) {
        uint64_t bits = self->members[word] & ~tab->awake[word] & ~(tells_vacant ? 0 : self->vacant[word]);
        for (; bits; bits &= bits - 1) {
            context_t *context = self->ports[seats_first(word, bits)]->context;
            tell(context, tab, tab->last, is_final);
            if (*context->is_unsettled)
                context_settle_state(context);
        }
    }
}

bool standby_catch_up(standby_t *self) {
    tab_t *tab = self->first_owed;
    if (!tab)
        return false;
    self->first_owed = tab->next_owed;
    tab->is_owed = false;
    tell_those_at_rest(self, tab, false);
    return true;
}

void standby_release(standby_t *self) {
    for (size_t i = 0; i < self->slot_count; i++)
        if (self->slots[i] && self->slots[i]->was_missed)
            tell_those_at_rest(self, self->slots[i], true);
    for (size_t word = 0; self->tab_count > MOST_TO_SHOW && word < self->word_count; word++)
        for (uint64_t bits = self->vacant[word]; bits; bits &= bits - 1)
            tell(self->ports[seats_first(word, bits)]->context, &(tab_t){0}, NULL, true);
    forget_all(self);
}

void context_set_at_rest(context_t *self) {
    const port_t *port = self->ports;
    if (port->standby)
        seats_remove(port->standby->current->awake, port->seat);
}

void context_set_all_at_rest(context_t *self) {
    const port_t *port = self->ports;
    context_set_at_rest(self);
    if (port->standby)
        seats_add(port->standby->vacant, port->seat);
}

void context_rouse(context_t *self, text_t key) {
    const port_t *port = self->ports;
    if (!port->standby || !port->standby->tab_count)
        return;
    tab_t *tab = *find_slot(port->standby, key, hash_of(port->standby, key));
    if (!tab || seats_have(tab->awake, port->seat))
        return;
    seats_add(tab->awake, port->seat);
    if (tab->was_missed)
        tell(self, tab, tab->last, true);
}
