#include "operators/processors/holdings.h"

#include "runtime/memory.h"

#include <stdlib.h>

enum { HEADS = LIST_KINDS };
// What `max_state` counts for a map's entry, beside its key and value.
enum { ENTRY_CHARGE = 64 };

#define NO_NAME TEXT("")
#define PACKED_NULL TEXT("\xc0")

// Every entry is held as its stored bytes.
typedef struct {
    char *data;
    uint32_t size, capacity;
} cell_t;

typedef struct undo {
    struct undo *earlier;
    list_kind_t list;
    text_t name;
    text_t bytes; // Empty if there was no entry.
} undo_t;

static text_t bytes_of(const cell_t *cell) {
    return (text_t){cell->data, cell->size};
}

static void fill(cell_t *cell, text_t bytes) {
    if (bytes.size > cell->capacity || bytes.size + 64 < cell->capacity / 2) {
        cell->capacity = (uint32_t)(bytes.size + 7) & ~7u;
        cell->data = memory_resize(cell->data, cell->capacity, 1);
    }
    memcpy(cell->data, bytes.data, bytes.size);
    cell->size = (uint32_t)bytes.size;
}

// Stored forms

static head_t unpack_head(unpacker_t *in) {
    head_t head;
    head.seen = unpack_integer(in);
    head.value = unpack_bytes(in);
    head.map_bytes = unpack_integer(in);
    for (list_t *list = head.lists; list < head.lists + LIST_KINDS; list++) {
        list->count = (size_t)unpack_integer(in);
        list->first = list->count ? unpack_bytes(in) : NO_NAME;
        list->last = list->count ? unpack_bytes(in) : NO_NAME;
    }
    return head;
}

static void pack_head(buffer_t *out, const head_t *head) {
    pack_integer(out, head->seen);
    pack_bytes(out, head->value);
    pack_integer(out, head->map_bytes);
    for (const list_t *list = head->lists; list < head->lists + LIST_KINDS; list++) {
        pack_integer(out, (int64_t)list->count);
        if (list->count) {
            pack_bytes(out, list->first);
            pack_bytes(out, list->last);
        }
    }
}

// Leaves `in` at the payload.
static member_t unpack_member(unpacker_t *in) {
    member_t member;
    member.previous = unpack_bytes(in);
    member.next = unpack_bytes(in);
    member.payload = in->rest;
    return member;
}

static void save(void *owner, const void *entry, buffer_t *out) {
    (void)owner;
    buffer_append_text(out, bytes_of(entry));
}

static void load(void *owner, void *entry, unpacker_t *in) {
    const shelf_t *shelf = owner;
    holdings_t *self = shelf->holdings;
    text_t bytes = in->rest;
    arena_reset(&self->checking);
    if (shelf->kind == HEADS) {
        unpacker_t value = {.rest = unpack_head(in).value};
        unpack_value(&value, self->spec->value ? self->spec->value : &type_null, &self->checking);
        in->failed |= value.failed;
    } else if (shelf->kind == LIST_MAP) {
        unpack_member(in);
        unpack_value(in, self->spec->map_value ? self->spec->map_value : &type_null, &self->checking);
    } else {
        unpack_member(in);
        unpack_integer(in);
        unpack_integer(in);
    }
    if (!in->failed)
        fill(entry, bytes);
}

static void release(void *owner, void *entry) {
    (void)owner;
    free(((cell_t *)entry)->data);
}

static size_t weigh(void *owner, const void *entry) {
    (void)owner;
    return memory_weight(((const cell_t *)entry)->data);
}

static void fire(void *owner, void *entry, int64_t deadline) {
    const shelf_t *shelf = owner;
    state_key_t key = state_key_of(shelf->table, entry);
    shelf->holdings->fire(shelf->holdings, shelf->kind, (text_t){key.bytes.data, key.routed},
                          text_after(key.bytes, key.routed), deadline);
}

static void evict(void *owner, const void *entry) {
    const shelf_t *shelf = owner;
    holdings_t *self = shelf->holdings;
    holdings_take_up(self, state_key_of(shelf->table, entry).bytes);
    holdings_clear(self);
    holdings_put_down(self);
    context_settle_alarms(self->ctx);
}

void holdings_open(holdings_t *self) {
    static const state_class_t kind = {
        .save = save, .load = load, .release = release, .fire = fire, .spills = true, .weigh = weigh, .evict = evict};
    // The order of the tables is stored.
    static const int order[] = {HEADS, LIST_MAP, LIST_EVENT_TIMERS, LIST_WALL_TIMERS};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        shelf_t *shelf = &self->shelves[order[i]];
        *shelf = (shelf_t){.holdings = self, .kind = order[i]};
        if (order[i] == LIST_WALL_TIMERS)
            shelf->table = state_add_table(self->alarms = context_alarms(self->ctx), &kind, sizeof(cell_t), shelf);
        else
            shelf->table = context_table(self->ctx, &kind, sizeof(cell_t), shelf);
    }
}

void holdings_free(holdings_t *self) {
    arena_free(&self->arena);
    arena_free(&self->checking);
    buffer_free(&self->address);
    buffer_free(&self->packed);
}

// Heads

// Just after, so that a timer for that very time fires first.
int64_t holdings_expiry(const holdings_t *self, const head_t *head) {
    return time_add(time_add(head->seen, self->spec->ttl), 1);
}

static void retime(void *object, const void *entry) {
    holdings_t *self = object;
    state_table_t *heads = self->shelves[HEADS].table;
    head_t head = unpack_head(&(unpacker_t){.rest = bytes_of(entry)});
    state_schedule(heads, state_change(heads, entry), holdings_expiry(self, &head));
}

void holdings_retime(holdings_t *self) {
    state_retime(self->shelves[HEADS].table, &self->spec->ttl, 1, retime, self);
}

text_t holdings_copy(holdings_t *self, text_t text) {
    self->copied += text.size;
    return text.size ? (text_t){arena_copy(&self->arena, text.data, text.size), text.size} : NO_NAME;
}

void holdings_take_up(holdings_t *self, text_t key) {
    arena_reset(&self->arena);
    self->copied = 0;
    self->key = holdings_copy(self, key);
    const cell_t *cell = state_find(self->shelves[HEADS].table, state_key(self->key));
    self->head =
        cell ? unpack_head(&(unpacker_t){.rest = bytes_of(cell)}) : (head_t){.seen = TIME_MIN, .value = PACKED_NULL};
}

static bool is_empty(const head_t *head) {
    for (size_t i = 0; i < LIST_KINDS; i++)
        if (head->lists[i].count)
            return false;
    return text_equal(head->value, PACKED_NULL);
}

void holdings_put_down(holdings_t *self) {
    state_table_t *heads = self->shelves[HEADS].table;
    const cell_t *found = state_find(heads, state_key(self->key));
    if (is_empty(&self->head)) {
        if (found)
            state_remove(heads, found);
        return;
    }
    int64_t expiry = holdings_expiry(self, &self->head);
    self->packed.size = 0;
    pack_head(&self->packed, &self->head);
    if (found && state_deadline_of(heads, found) == expiry && text_equal(bytes_of(found), buffer_text(&self->packed)))
        return;
    cell_t *cell = found ? state_change(heads, found) : state_touch(heads, state_key(self->key), NULL);
    fill(cell, buffer_text(&self->packed));
    state_schedule(heads, cell, expiry);
}

// Members

static state_key_t address_of(holdings_t *self, text_t name) {
    self->address.size = 0;
    buffer_append_text(&self->address, self->key);
    buffer_append_text(&self->address, name);
    return (state_key_t){buffer_text(&self->address), self->key.size};
}

// Empty bytes remove it.
static void store(holdings_t *self, list_kind_t list, text_t name, text_t bytes) {
    state_table_t *table = self->shelves[list].table;
    state_key_t address = address_of(self, name);
    const cell_t *found = state_find(table, address);
    if (self->is_undoable) {
        const undo_t undo = {self->undo, list, holdings_copy(self, name),
                             found ? holdings_copy(self, bytes_of(found)) : NO_NAME};
        self->undo = arena_copy(&self->arena, &undo, sizeof undo);
        self->copied += sizeof undo;
    }
    if (!bytes.size) {
        if (found)
            state_remove(table, found);
        return;
    }
    cell_t *cell = found ? state_change(table, found) : state_touch(table, address, NULL);
    fill(cell, bytes);
    if (list != LIST_MAP) {
        unpacker_t in = {.rest = bytes};
        unpack_member(&in);
        state_schedule(table, cell, unpack_integer(&in));
    }
}

static void store_member(holdings_t *self, list_kind_t list, text_t name, member_t member) {
    self->packed.size = 0;
    pack_bytes(&self->packed, member.previous);
    pack_bytes(&self->packed, member.next);
    buffer_append_text(&self->packed, member.payload);
    store(self, list, name, buffer_text(&self->packed));
}

bool holdings_find(holdings_t *self, list_kind_t list, text_t name, member_t *member) {
    const cell_t *cell =
        self->head.lists[list].count ? state_find(self->shelves[list].table, address_of(self, name)) : NULL;
    if (cell)
        *member = unpack_member(&(unpacker_t){.rest = bytes_of(cell)});
    return cell != NULL;
}

bool holdings_follow(holdings_t *self, list_kind_t list, text_t name, member_t *member) {
    if (holdings_find(self, list, name, member))
        return true;
    tocsin_error_t err;
    tocsin_error_set(&err, TOCSIN_ERROR_STATE, "its stored state is damaged: a key has lost a timer or a map's entry");
    context_fail_with(self->ctx, &err);
    return false;
}

static void link_forward(holdings_t *self, list_kind_t list, text_t from, text_t to) {
    member_t member;
    if (!from.size)
        self->head.lists[list].first = to;
    else if (holdings_follow(self, list, from, &member))
        store_member(self, list, from, (member_t){member.previous, to, member.payload});
}

static void link_back(holdings_t *self, list_kind_t list, text_t from, text_t to) {
    member_t member;
    if (!from.size)
        self->head.lists[list].last = to;
    else if (holdings_follow(self, list, from, &member))
        store_member(self, list, from, (member_t){to, member.next, member.payload});
}

static int64_t charge_for(list_kind_t list, text_t name, text_t payload) {
    return list == LIST_MAP ? (int64_t)(ENTRY_CHARGE + name.size + payload.size) : 0;
}

void holdings_put(holdings_t *self, list_kind_t list, text_t name, text_t payload) {
    list_t *ends = &self->head.lists[list];
    member_t member = {ends->last, NO_NAME, NO_NAME};
    if (holdings_find(self, list, name, &member)) {
        if (text_equal(member.payload, payload))
            return;
        self->head.map_bytes -= charge_for(list, name, member.payload);
    } else {
        name = holdings_copy(self, name);
        link_forward(self, list, ends->last, name);
        ends->last = name;
        ends->count++;
    }
    self->head.map_bytes += charge_for(list, name, payload);
    member.payload = payload;
    store_member(self, list, name, member);
}

bool holdings_remove(holdings_t *self, list_kind_t list, text_t name) {
    member_t member;
    if (!holdings_find(self, list, name, &member))
        return false;
    text_t previous = holdings_copy(self, member.previous), next = holdings_copy(self, member.next);
    self->head.map_bytes -= charge_for(list, name, member.payload);
    link_forward(self, list, previous, next);
    link_back(self, list, next, previous);
    store(self, list, name, NO_NAME);
    self->head.lists[list].count--;
    return true;
}

void holdings_clear(holdings_t *self) {
    for (list_kind_t list = 0; list < LIST_KINDS; list++) {
        member_t member;
        for (text_t name = self->head.lists[list].first; name.size && holdings_follow(self, list, name, &member);) {
            text_t next = holdings_copy(self, member.next);
            store(self, list, name, NO_NAME);
            name = next;
        }
    }
    self->head = (head_t){.seen = self->head.seen, .value = PACKED_NULL};
}

// Undoing

void holdings_mark(holdings_t *self) {
    self->marked_head = self->head;
    self->is_undoable = true;
}

void holdings_keep(holdings_t *self) {
    self->undo = NULL;
    self->is_undoable = false;
}

void holdings_undo(holdings_t *self) {
    const undo_t *undo = self->undo;
    holdings_keep(self);
    for (; undo; undo = undo->earlier)
        store(self, undo->list, undo->name, undo->bytes);
    self->head = self->marked_head;
}
