// Private to operators/over: a few neighbouring cells of a track. A zeroed chunk is empty and ready.
#pragma once

#include "operators/over/layout.h"

// Where chunks end decides how floating-point sums round, and a stored chunk may hold no more.
enum { CHUNK_CELLS = 32 };

// A row's time and columns; or a bucket's start, followed by a state for each measure.
typedef struct {
    int64_t time;
    value_t values[];
} cell_t;

typedef struct {
    char *cells;
    uint32_t count, capacity;
    char *heap; // What the rows' values borrow.
    size_t heap_used, heap_capacity;
} chunk_t;

static inline cell_t *chunk_cell(const chunk_t *self, const track_t *track, size_t offset) {
    return (cell_t *)(self->cells + offset * track->cell_size);
}

static inline void *cell_state(const cell_t *self, const measure_t *measure) {
    return (char *)self + measure->bucket_offset;
}

// Adds a cell's rows to a state of the measure.
static inline void cell_add_to(const cell_t *self, const track_t *track, const measure_t *measure, void *state) {
    if (track->resolution)
        measure_merge(measure, state, cell_state(self, measure));
    else
        accumulator_apply(&measure->stored, measure_accumulator(measure)->add, state, self->values);
}

// Inserts a copy of an input row, or an empty bucket. `spare` is scratch space.
void chunk_insert(chunk_t *self, const track_t *track, size_t offset, int64_t time, const value_t *row,
                  buffer_t *spare);
void chunk_drop_first(chunk_t *self, const track_t *track, size_t count);
// Moves the first `count` cells into an empty chunk.
void chunk_split(chunk_t *self, const track_t *track, size_t count, chunk_t *earlier);
// The offset of the first cell from `from` on whose time is at least `time`, or the count.
size_t chunk_search(const chunk_t *self, const track_t *track, size_t from, int64_t time);

void chunk_save(const chunk_t *self, const track_t *track, buffer_t *out);
void chunk_load(chunk_t *self, const track_t *track, unpacker_t *in, arena_t *scratch);
size_t chunk_weigh(const chunk_t *self, const track_t *track);
void chunk_free(chunk_t *self, const track_t *track);
