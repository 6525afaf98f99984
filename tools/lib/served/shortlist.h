// The first few of very many keys, in the order that `tocsin alerts` lists them.
#pragma once

#include "runtime/buffer.h"

#include <stdint.h>

enum { SHORTLIST_MAX = 10000 };

typedef struct {
    int rank; // The lowest comes first, and then the newest.
    int64_t since;
    size_t alert;
    text_t key;
} place_t;

// One allocation, with what it points to.
typedef struct {
    place_t place;
    text_t content;
} nominee_t;

// Start with `{.limit = ...}`.
typedef struct {
    size_t limit;
    nominee_t **items; // A heap with the last at its top, until it is sorted.
    size_t count, capacity;
} shortlist_t;

void shortlist_free(shortlist_t *self);
bool shortlist_wants(const shortlist_t *self, place_t place);
// Takes a copy of one that it wants.
void shortlist_add(shortlist_t *self, place_t place, text_t content);
// Empties the other.
void shortlist_absorb(shortlist_t *self, shortlist_t *other);
// Nothing is added after this.
void shortlist_sort(shortlist_t *self);
