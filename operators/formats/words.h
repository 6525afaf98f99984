// What decoders' inner loops need inline. A word is eight bytes, with the first lowest whatever the machine.
#pragma once

#include "runtime/text/scan.h"

#include <endian.h>
#include <stdint.h>

#define WORD_OF(byte) (UINT64_C(0x0101010101010101) * (byte))

static inline uint64_t word_load(const char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

// Marks bytes under `limit`, which is at most 128, with their top bit. Only the first mark can be trusted.
static inline uint64_t word_mark_below(uint64_t word, unsigned char limit) {
    return (word - WORD_OF(limit)) & ~word & WORD_OF(0x80);
}

static inline uint64_t word_mark_equal(uint64_t word, unsigned char byte) {
    return word_mark_below(word ^ WORD_OF(byte), 1);
}

static inline bool word_has_any(uint64_t word, unsigned char first, unsigned char second, unsigned char third) {
    return word_mark_equal(word, first) | word_mark_equal(word, second) | word_mark_equal(word, third);
}

static inline size_t word_first_mark(uint64_t marks) {
    return (size_t)__builtin_ctzll(marks) / 8;
}

static inline const char *digits_end(const char *at, const char *end) {
    while (at < end && scan_is_digit(*at))
        at++;
    return at;
}

// The value of the first `count` bytes, from 1 to 8, which are digits.
static inline uint64_t word_to_number(uint64_t word, size_t count) {
    word = (word & WORD_OF(0x0f)) << (64 - 8 * count);
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    return (word * 10000 + (word >> 32)) & 0xffffffff;
}

// The value of 1 to 16 digits in padded text.
static inline int64_t digits_to_number(const char *at, size_t count) {
    if (count <= 8)
        return (int64_t)word_to_number(word_load(at), count);
    uint64_t high = word_to_number(word_load(at), count - 8);
    return (int64_t)(high * 100000000 + word_to_number(word_load(at + count - 8), 8));
}

// The size of the UTF-8 character of two bytes or more at `text`, or 0 if there is none. Four bytes are readable.
static inline size_t character_size(const char *text) {
    // By the first byte, since a branch on it cannot be predicted: the size, and the range of the second.
    static const struct {
        unsigned char size, lowest, span;
    } forms[256] = {[0xc2 ... 0xdf] = {2, 0x80, 64}, [0xe0] = {3, 0xa0, 32},          [0xe1 ... 0xec] = {3, 0x80, 64},
                    [0xed] = {3, 0x80, 32},          [0xee ... 0xef] = {3, 0x80, 64}, [0xf0] = {4, 0x90, 48},
                    [0xf1 ... 0xf3] = {4, 0x80, 64}, [0xf4] = {4, 0x80, 16}};
    const unsigned char *at = (const unsigned char *)text;
    size_t size = forms[at[0]].size;
    bool is_valid = ((unsigned char)(at[1] - forms[at[0]].lowest) < forms[at[0]].span) &
                    ((size < 3) | ((at[2] & 0xc0) == 0x80)) & ((size < 4) | ((at[3] & 0xc0) == 0x80));
    return is_valid ? size : 0;
}

// Writes UTF-8, and returns its end.
static inline char *character_put(uint32_t character, char *out) {
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int trailing = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *out++ = (char)(leads[trailing] | character >> 6 * trailing);
    while (trailing--)
        *out++ = (char)(0x80 | (character >> 6 * trailing & 0x3f));
    return out;
}
