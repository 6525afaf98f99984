#include "runtime/chain/guard_index.h"

#include "runtime/bytes.h"
#include "runtime/chain/seats.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct {
    value_t value;
    uint64_t hash; // Never 0, but in an empty slot.
    uint32_t *seats;
    size_t seat_count;
} slot_t;

// One subject, and the values that it is tested for.
typedef struct {
    guard_t first;
    void *reader;
    // A bit for each hash that a value has. Few are set, so most rows miss at a branch that is always taken.
    uint64_t *sieve;
    slot_t *slots;
    size_t mask;
    slot_t null;
    size_t guard_count, value_count, distinct_count; // Of all the guards on offer.
    bool is_used;
} probe_t;

struct guard_index {
    probe_t *probes;
    size_t count;
};

__attribute__((flatten)) static inline uint64_t hash_of(const probe_t *self, value_t value) {
    uint64_t hash =
        self->first.is_text ? XXH3_64bits(value.text, value.size) : XXH3_64bits(&value.integer, sizeof value.integer);
    return hash | UINT64_C(1) << 63;
}

static inline size_t sieve_bit(const probe_t *self, uint64_t hash) {
    return hash & ((self->mask + 1) * SEATS_IN_WORD - 1);
}

static inline bool are_equal(const probe_t *self, value_t left, value_t right) {
    if (!self->first.is_text)
        return left.integer == right.integer;
    return bytes_equal(value_as_text(left), value_as_text(right));
}

// The value's slot, or the empty one where it belongs.
static inline slot_t *find_slot(const probe_t *self, value_t value, uint64_t hash) {
    for (size_t at = hash;; at++) {
        slot_t *slot = &self->slots[at & self->mask];
        if (!slot->hash || (slot->hash == hash && are_equal(self, slot->value, value)))
            return slot;
    }
}

static probe_t *probe_for(guard_index_t *self, arena_t *arena, const guard_t *guard) {
    for (size_t i = 0; i < self->count; i++) {
        const guard_t *known = &self->probes[i].first;
        if (known->column == guard->column &&
            (guard->column >= 0 || guard->reader->equal(known->subject, guard->subject)))
            return &self->probes[i];
    }
    self->probes = arena_grow(arena, self->probes, self->count, sizeof *self->probes);
    self->probes[self->count] = (probe_t){.first = *guard};
    return &self->probes[self->count++];
}

static void count_offer(probe_t *self, arena_t *arena, const guard_t *guard) {
    (void)arena;
    self->guard_count++;
    self->value_count += guard->value_count;
}

static void list_values(probe_t *self, arena_t *arena, const guard_t *guard) {
    if (!self->slots) {
        while (self->mask < 2 * self->value_count)
            self->mask = 2 * self->mask + 1;
        self->slots = ARENA_NEW(arena, slot_t, self->mask + 1);
        self->sieve = ARENA_NEW(arena, uint64_t, self->mask + 1);
    }
    for (size_t i = 0; i < guard->value_count; i++) {
        uint64_t hash = hash_of(self, guard->values[i]);
        slot_t *slot = find_slot(self, guard->values[i], hash);
        self->distinct_count += !slot->hash;
        *slot = (slot_t){.value = guard->values[i], .hash = hash};
        seats_add(self->sieve, sieve_bit(self, hash));
    }
}

static void for_offers(guard_index_t *self, arena_t *arena, const guards_t *guards, size_t count,
                       void (*visit)(probe_t *probe, arena_t *arena, const guard_t *guard)) {
    for (size_t seat = 0; seat < count; seat++)
        for (size_t i = 0; i < guards[seat].count; i++)
            visit(probe_for(self, arena, &guards[seat].items[i]), arena, &guards[seat].items[i]);
}

// The guard that takes the least part of the values that its subject is tested for: `code = 7`, which tells the rules
// apart, and not `env = 'prod'`, which they all say. To compute a subject for one rule would save nothing.
static const guard_t *choose(guard_index_t *self, arena_t *arena, guards_t guards) {
    const guard_t *best = NULL;
    double least = 0;
    for (size_t i = 0; i < guards.count; i++) {
        const guard_t *guard = &guards.items[i];
        const probe_t *probe = probe_for(self, arena, guard);
        double part = (double)guard->value_count / (double)probe->distinct_count;
        if ((guard->column >= 0 || probe->guard_count > 1) && (!best || part < least)) {
            best = guard;
            least = part;
        }
    }
    return best;
}

static void add_seat(slot_t *slot, arena_t *arena, size_t seat) {
    slot->seats = arena_grow(arena, slot->seats, slot->seat_count, sizeof *slot->seats);
    slot->seats[slot->seat_count++] = (uint32_t)seat;
}

static void enter(probe_t *self, arena_t *arena, const guard_t *guard, size_t seat) {
    if (!self->is_used && guard->column < 0) {
        self->reader = guard->reader->open();
        arena_defer(arena, guard->reader->close, self->reader);
    }
    self->is_used = true;
    for (size_t i = 0; i < guard->value_count; i++)
        add_seat(find_slot(self, guard->values[i], hash_of(self, guard->values[i])), arena, seat);
    if (guard->wants_null)
        add_seat(&self->null, arena, seat);
}

guard_index_t *guard_index_new(arena_t *arena, const guards_t *guards, size_t count, uint64_t *unguarded) {
    guard_index_t *self = ARENA_NEW(arena, guard_index_t, 1);
    for_offers(self, arena, guards, count, count_offer);
    for_offers(self, arena, guards, count, list_values);
    for (size_t seat = 0; seat < count; seat++) {
        const guard_t *guard = choose(self, arena, guards[seat]);
        if (guard)
            enter(probe_for(self, arena, guard), arena, guard, seat);
        else
            seats_add(unguarded, seat);
    }
    size_t used = 0;
    for (size_t i = 0; i < self->count; i++)
        if (self->probes[i].is_used)
            self->probes[used++] = self->probes[i];
    self->count = used;
    return self;
}

void guard_index_match(const guard_index_t *self, const record_t *record, uint64_t *seats) {
    for (size_t i = 0; i < self->count; i++) {
        const probe_t *probe = &self->probes[i];
        const guard_t *guard = &probe->first;
        value_t value = guard->column >= 0 ? record->values[guard->column]
                                           : guard->reader->read(probe->reader, guard->subject, record);
        const slot_t *slot = &probe->null;
        if (!value.null) {
            uint64_t hash = hash_of(probe, value);
            if (!seats_have(probe->sieve, sieve_bit(probe, hash)))
                continue;
            slot = find_slot(probe, value, hash);
        }
        for (size_t j = 0; j < slot->seat_count; j++)
            seats_add(seats, slot->seats[j]);
    }
}
