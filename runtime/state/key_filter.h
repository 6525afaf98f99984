// Private to runtime/state. A Bloom filter of the keys that have been evicted, which spares most new keys a read.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Without words it says that any key may be there.
typedef struct {
    uint64_t *words;
    size_t count; // Under 2^32.
} key_filter_t;

// Eviction goes in the order of the hash's top bits, so those choose the word.
static inline uint64_t *key_filter_word(const key_filter_t *self, uint64_t hash) {
    return &self->words[(hash >> 32) * self->count >> 32];
}

static inline uint64_t key_filter_bits(uint64_t hash) {
    const uint64_t one = 1;
    return one << (hash & 63) | one << (hash >> 6 & 63) | one << (hash >> 12 & 63) | one << (hash >> 18 & 63);
}

static inline void key_filter_add(key_filter_t *self, uint64_t hash) {
    if (self->words)
        *key_filter_word(self, hash) |= key_filter_bits(hash);
}

static inline bool key_filter_may_have(const key_filter_t *self, uint64_t hash) {
    return !self->words || (key_filter_bits(hash) & ~*key_filter_word(self, hash)) == 0;
}
