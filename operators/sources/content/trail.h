// The first and last bytes of all that has been read from a file, by which it can be recognised under any name.
#pragma once

#include "runtime/text.h"

#include <stdint.h>

enum { TRAIL_SAMPLE = 1024 };

// Zeroed is empty.
typedef struct {
    int64_t length;
    char head[TRAIL_SAMPLE];
    char tail[TRAIL_SAMPLE];
} trail_t;

// A trail, short enough to store.
typedef struct {
    int64_t length;
    uint64_t head, tail;
} fingerprint_t;

// How much of `head`, and of `tail`, is filled at that length.
static inline size_t trail_sample_size(int64_t length) {
    return length < TRAIL_SAMPLE ? (size_t)length : TRAIL_SAMPLE;
}

void trail_extend(trail_t *self, text_t bytes);
fingerprint_t trail_fingerprint(const trail_t *self);
bool trail_matches(const trail_t *self, fingerprint_t fingerprint);
// Whether all of its head is at the start of the other's.
bool trail_begins(const trail_t *self, const trail_t *other);
