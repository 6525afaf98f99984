// A set of the inputs that share a stream, by their places in it: a bit for each.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SEATS_IN_WORD = 64 };

static inline size_t seats_word_count(size_t count) {
    return (count + SEATS_IN_WORD - 1) / SEATS_IN_WORD;
}

static inline void seats_add(uint64_t *self, size_t seat) {
    self[seat / SEATS_IN_WORD] |= UINT64_C(1) << seat % SEATS_IN_WORD;
}

static inline void seats_remove(uint64_t *self, size_t seat) {
    self[seat / SEATS_IN_WORD] &= ~(UINT64_C(1) << seat % SEATS_IN_WORD);
}

static inline bool seats_have(const uint64_t *self, size_t seat) {
    return self[seat / SEATS_IN_WORD] >> seat % SEATS_IN_WORD & 1;
}

// The lowest seat in `bits`, which are some of the word at that index.
static inline size_t seats_first(size_t word, uint64_t bits) {
    return word * SEATS_IN_WORD + (size_t)__builtin_ctzll(bits);
}
