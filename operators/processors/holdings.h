// What a processor keeps for each key, and the changes of one callback, which are kept or undone together.
//
// A key has a head, and three lists: its map, and its timers on each clock. Each member of a list is a stored entry of
// its own that names its neighbours, so a change costs the same, in memory and in a checkpoint, however long the list.
#pragma once

#include "operators/processors/processor.h"
#include "runtime/context.h"

// The first two are the clocks' own numbers.
typedef enum { LIST_EVENT_TIMERS, LIST_WALL_TIMERS, LIST_MAP, LIST_KINDS } list_kind_t;

// Names are MessagePack, and so never empty. An empty one stands for none.
typedef struct {
    size_t count;
    text_t first, last;
} list_t;

typedef struct {
    int64_t seen;      // The event time that `ttl` counts from.
    text_t value;      // Packed.
    int64_t map_bytes; // As `max_state` counts them.
    list_t lists[LIST_KINDS];
} head_t;

typedef struct {
    text_t previous, next;
    text_t payload; // A map's value; or a timer's time, and the length of its streak.
} member_t;

typedef struct holdings holdings_t;

typedef struct {
    holdings_t *holdings;
    state_table_t *table;
    int kind; // A list_kind_t, or LIST_KINDS for the heads.
} shelf_t;

struct holdings {
    const processor_spec_t *spec;
    context_t *ctx;
    // An entry's deadline has come. For a head, `name` is empty. Both texts are good until the holdings change.
    void (*fire)(holdings_t *self, int kind, text_t key, text_t name, int64_t deadline);
    shelf_t shelves[LIST_KINDS + 1];
    state_t *alarms;

    // Of the key in hand.
    text_t key;
    head_t head;
    arena_t arena; // Lives until the next key is taken up.
    size_t copied; // Bytes put in the arena.

    head_t marked_head;
    struct undo *undo; // The latest first.
    bool is_undoable;
    buffer_t address, packed;
    arena_t checking;
};

// In `open`. `spec`, `ctx` and `fire` are set already.
void holdings_open(holdings_t *self);
void holdings_free(holdings_t *self);
// Brings deadlines into line with an edited `ttl`.
void holdings_retime(holdings_t *self);
// When `ttl` has run out.
int64_t holdings_expiry(const holdings_t *self, const head_t *head);

// Takes a key in hand. Changes to its head are stored only by holdings_put_down.
void holdings_take_up(holdings_t *self, text_t key);
void holdings_put_down(holdings_t *self);
// From a mark, changes can be undone, until they are or holdings_keep is called.
void holdings_mark(holdings_t *self);
void holdings_keep(holdings_t *self);
void holdings_undo(holdings_t *self);

// A copy that lasts while the key is in hand.
text_t holdings_copy(holdings_t *self, text_t text);
// The member is good until the next change.
bool holdings_find(holdings_t *self, list_kind_t list, text_t name, member_t *member);
// Of a member that its neighbour or the head has named. If it is missing, the job fails.
bool holdings_follow(holdings_t *self, list_kind_t list, text_t name, member_t *member);
// Texts given to these must not be a member's own.
void holdings_put(holdings_t *self, list_kind_t list, text_t name, text_t payload);
bool holdings_remove(holdings_t *self, list_kind_t list, text_t name);
void holdings_clear(holdings_t *self);

// What counts towards `max_state`.
static inline int64_t holdings_size(const holdings_t *self) {
    return (int64_t)self->head.value.size + self->head.map_bytes;
}
