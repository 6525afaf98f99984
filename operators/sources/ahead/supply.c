#include "operators/sources/ahead/supply.h"

#include "runtime/memory.h"

#include <pthread.h>
#include <stdlib.h>

// Enough that the reader has work while a hand is descheduled for a moment, and that a hand is woken for several.
enum { SPARE_SLOTS = 14, SLOTS_PER_HAND = 2, CACHE_LINE = 64 };

typedef struct {
    block_t block;
    int64_t number; // The slot is free once the reader is past this block, and it is not being decoded.
    bool is_busy;
    char gap[CACHE_LINE]; // Neighbours are written by different threads.
} slot_t;

typedef struct {
    block_decoder_t decoder;
    char gap[CACHE_LINE];
} bench_t;

struct supply {
    crew_t *crew;
    chore_t chore;
    const block_rules_t *rules;
    int64_t start;
    int64_t block_count;
    bench_t *benches; // By hand.
    slot_t *slots;
    size_t slot_count;

    pthread_mutex_t lock; // Of what follows, and of the slots but for their blocks.
    int64_t current;      // The block that the reader is in.
    int64_t unclaimed;
    bool has_idle_hands;
};

static slot_t *claim(supply_t *self) {
    if (self->unclaimed >= self->block_count)
        return NULL;
    for (slot_t *slot = self->slots; slot < self->slots + self->slot_count; slot++) {
        if (!slot->is_busy && slot->number < self->current) {
            slot->number = self->unclaimed++;
            slot->is_busy = true;
            return slot;
        }
    }
    return NULL;
}

// It holds the lock, except while it decodes. False if there is no block to decode, or no room for it.
static bool decode_next(supply_t *self, size_t hand) {
    slot_t *slot = claim(self);
    if (!slot)
        return false;
    int64_t offset = self->start + slot->number * BLOCK_SIZE;
    pthread_mutex_unlock(&self->lock);
    block_decode(&slot->block, offset, self->rules, &self->benches[hand].decoder);
    pthread_mutex_lock(&self->lock);
    slot->is_busy = false;
    return true;
}

static bool help(void *owner, size_t hand) {
    supply_t *self = owner;
    pthread_mutex_lock(&self->lock);
    bool has_worked = decode_next(self, hand);
    self->has_idle_hands |= !has_worked && self->unclaimed < self->block_count;
    pthread_mutex_unlock(&self->lock);
    return has_worked;
}

supply_t *supply_new(crew_t *crew, const block_rules_t *rules, int64_t start, int64_t end) {
    supply_t *self = memory_zalloc(1, sizeof *self);
    *self = (supply_t){.crew = crew, .chore = {.work = help, .owner = self}, .rules = rules, .start = start};
    self->block_count = (end - start + BLOCK_SIZE - 1) / BLOCK_SIZE;
    self->benches = memory_zalloc(crew_hand_count(crew) + 1, sizeof *self->benches);
    self->slot_count = SPARE_SLOTS + SLOTS_PER_HAND * crew_hand_count(crew);
    self->slots = memory_zalloc(self->slot_count, sizeof *self->slots);
    for (size_t i = 0; i < self->slot_count; i++)
        self->slots[i].number = -1;
    pthread_mutex_init(&self->lock, NULL);
    crew_post(crew, &self->chore);
    return self;
}

void supply_destroy(supply_t **self_p) {
    supply_t *self = *self_p;
    if (!self)
        return;
    crew_withdraw(self->crew, &self->chore);
    for (size_t hand = 0; hand <= crew_hand_count(self->crew); hand++)
        block_decoder_free(&self->benches[hand].decoder, self->rules);
    for (size_t i = 0; i < self->slot_count; i++)
        block_free(&self->slots[i].block);
    pthread_mutex_destroy(&self->lock);
    free(self->benches);
    free(self->slots);
    free(self);
    *self_p = NULL;
}

static const block_t *find_current(const supply_t *self) {
    for (const slot_t *slot = self->slots; slot < self->slots + self->slot_count; slot++)
        if (slot->number == self->current && !slot->is_busy)
            return &slot->block;
    return NULL;
}

const block_t *supply_block_at(supply_t *self, int64_t offset) {
    pthread_mutex_lock(&self->lock);
    self->current = (offset - self->start) / BLOCK_SIZE;
    if (self->unclaimed < self->current)
        self->unclaimed = self->current;
    const block_t *block = find_current(self);
    while (!block && decode_next(self, 0))
        block = find_current(self);
    bool must_rouse = self->has_idle_hands && self->unclaimed - self->current <= (int64_t)self->slot_count / 2;
    self->has_idle_hands &= !must_rouse;
    pthread_mutex_unlock(&self->lock);
    if (must_rouse)
        crew_rouse(self->crew);
    return block;
}
