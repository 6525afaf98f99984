// One key's panes or sessions: stretches of time that do not overlap, in order, each with a cell.
#pragma once

#include "operators/groups/grouper.h"

typedef struct {
    span_t span;
    cell_t *cell;
    cell_t *cache; // For the shape to fill. It is freed with the slice, and is not stored.
} slice_t;

// How the entries of both shapes start.
typedef struct {
    tally_t tally;
    slice_t *items;
    size_t count;
    size_t capacity;
} slices_t;

// The index of the first slice that ends after that time, or the count.
size_t slices_after(const slices_t *self, int64_t time);
// With an empty cell.
slice_t *slices_insert(slices_t *self, size_t index, span_t span, const cell_layout_t *layout);
void slices_erase(slices_t *self, size_t index, size_t count, const cell_layout_t *layout);

// For a shape's state class.
void slices_save(void *grouper, const void *entry, buffer_t *out);
void slices_load(void *grouper, void *entry, unpacker_t *in);
size_t slices_weigh(void *grouper, const void *entry);
void slices_release(void *grouper, void *entry);
