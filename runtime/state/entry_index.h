// Private to runtime/state. Finds entries by key, with extendible hashing.
//
// The top bits of a hash choose a segment through a directory, and the low bits a slot in it, with linear probing.
// A segment that fills splits in two, and two that empty are joined, so no call moves more than one segment's slots.
// Slots hold the hash: a probe or a split reads no entry but the one that it wants.
#pragma once

#include "runtime/bytes.h"
#include "runtime/state/entry.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { SEGMENT_SLOTS = 256 };

typedef struct {
    uint64_t hash;
    entry_t *entry; // NULL if the slot is free.
} entry_slot_t;

typedef struct {
    size_t depth; // How many top bits its hashes share.
    size_t count;
    entry_slot_t slots[SEGMENT_SLOTS];
} entry_segment_t;

typedef struct {
    entry_segment_t **directory; // Has 2^depth items. Those of one segment are adjacent.
    size_t depth;
    size_t visitors;
    // Random in each process: keys come from outside, and must not be chosen to collide.
    const unsigned char *secret;
} entry_index_t;

void entry_index_init(entry_index_t *self);
// Leaves the entries to the caller.
void entry_index_free(entry_index_t *self);
// The key is not there yet.
void entry_index_add(entry_index_t *self, uint64_t hash, entry_t *entry);
void entry_index_remove(entry_index_t *self, const entry_t *entry);
// The visitor may remove the entry that it is given, and adds none.
void entry_index_each(entry_index_t *self, void (*visit)(void *visitor, entry_t *entry), void *visitor);
// The same for one segment: the entries whose hash is `*cursor_p` or more. False if it was the last.
bool entry_index_walk(entry_index_t *self, uint64_t *cursor_p, void (*visit)(void *visitor, entry_t *entry),
                      void *visitor);

static inline uint64_t entry_index_hash(const entry_index_t *self, text_t key) {
    return XXH3_64bits_withSecret(key.data, key.size, self->secret, XXH3_SECRET_SIZE_MIN);
}

// Two shifts, since one of 64 bits is undefined.
static inline size_t entry_index_place(const entry_index_t *self, uint64_t hash) {
    return hash >> 1 >> (63 - self->depth);
}

static inline entry_t *entry_index_find(const entry_index_t *self, uint64_t hash, text_t key) {
    const entry_slot_t *slots = self->directory[entry_index_place(self, hash)]->slots;
    for (size_t at = hash % SEGMENT_SLOTS; slots[at].entry; at = (at + 1) % SEGMENT_SLOTS) {
        if (slots[at].hash == hash && bytes_equal(entry_key(slots[at].entry), key))
            return slots[at].entry;
    }
    return NULL;
}
