// memcpy and memcmp for the record path, where most runs are short and a call would cost more than the work.
// A short run is covered by words from both ends, which may overlap. Nothing outside it is touched.
#pragma once

#include "runtime/text.h"

#include <stdint.h>

enum { BYTES_SHORT = 64 };

// `width` is a constant, and `size` is from that to twice that.
static inline void bytes_copy_ends(char *to, const char *from, size_t size, size_t width) {
    memcpy(to, from, width);
    memcpy(to + size - width, from + size - width, width);
}

// Returns the end of the copy.
static inline char *bytes_copy(char *restrict to, text_t text) {
    const char *from = text.data;
    size_t size = text.size;
    if (size > BYTES_SHORT) {
        // A compiler that knows a bound on the size may use `rep movs`, which is slow to start.
        __asm__("" : "+r"(size));
        memcpy(to, from, size);
    } else if (size > 32) {
        bytes_copy_ends(to, from, size, 32);
    } else if (size > 16) {
        bytes_copy_ends(to, from, size, 16);
    } else if (size >= 8) {
        bytes_copy_ends(to, from, size, 8);
    } else if (size >= 4) {
        bytes_copy_ends(to, from, size, 4);
    } else if (size) {
        to[size / 2] = from[size / 2];
        bytes_copy_ends(to, from, size, 1);
    }
    return to + size;
}

static inline uint64_t bytes_differ(const char *left, const char *right, size_t at, size_t width) {
    uint64_t left_word = 0;
    uint64_t right_word = 0;
    memcpy(&left_word, left + at, width);
    memcpy(&right_word, right + at, width);
    return left_word ^ right_word;
}

static inline bool bytes_equal(text_t left, text_t right) {
    size_t size = left.size;
    if (size != right.size)
        return false;
    if (size > BYTES_SHORT)
        return memcmp(left.data, right.data, size) == 0;
    uint64_t difference = 0;
    if (size >= 8) {
        difference = bytes_differ(left.data, right.data, size - 8, 8);
        for (size_t at = 0; at + 8 < size; at += 8)
            difference |= bytes_differ(left.data, right.data, at, 8);
    } else if (size >= 4) {
        difference = bytes_differ(left.data, right.data, 0, 4) | bytes_differ(left.data, right.data, size - 4, 4);
    } else {
        for (size_t at = 0; at < size; at++)
            difference |= bytes_differ(left.data, right.data, at, 1);
    }
    return difference == 0;
}
