// Where the strings in some lines of JSON can end, found for all the lines at once.
//
// Reading a member at a time, each escape and each long character is a wrong guess by the processor, and each string's
// end waits for the one before. Here they are all checked in loops with no such guess, and a string's end is one load.
#pragma once

#include "operators/formats/words.h"

enum { JSON_INDEX_SIZE = 16 << 10, JSON_INDEX_WORDS = JSON_INDEX_SIZE / 64 + 2, JSON_INDEX_REACH = 56 };

// Some bytes of a word that need checking.
typedef struct {
    uint64_t bits;
    size_t offset;
} json_suspects_t;

typedef struct {
    const char *start;
    // A bit per byte, in little-endian words. A stop is a quote that is not escaped, or what no string may hold.
    uint64_t stops[JSON_INDEX_WORDS];
    uint64_t backslashes[JSON_INDEX_WORDS];
    // For json_index_check.
    json_suspects_t escapes[JSON_INDEX_WORDS], characters[JSON_INDEX_WORDS];
    size_t escape_count, character_count;
} json_index_t;

// A kernel has listed every backslash and the first byte of every run that is not ASCII, and marked every quote and
// control character as a stop. This mends the stops of the first `size` bytes, which end with a newline.
void json_index_check(json_index_t *self, size_t size);

// The bits for JSON_INDEX_REACH bytes from `at`, and perhaps a few more.
static inline uint64_t json_index_bits(const json_index_t *self, const uint64_t *words, const char *at) {
    size_t offset = (size_t)(at - self->start);
    return word_load((const char *)words + offset / 8) >> offset % 8;
}
