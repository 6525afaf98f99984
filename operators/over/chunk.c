#include "operators/over/chunk.h"

#include "runtime/memory.h"

#include <stdlib.h>

static size_t borrowed_size(const chunk_t *self, const track_t *track) {
    size_t size = 0;
    for (size_t i = 0; i < self->count; i++)
        for (size_t j = 0; j < track->column_count; j++)
            size += value_borrowed_size(track->types[j], chunk_cell(self, track, i)->values[j]);
    return size;
}

static void copy_borrowed(chunk_t *self, const track_t *track, char *space) {
    for (size_t i = 0; i < self->count; i++) {
        value_t *values = chunk_cell(self, track, i)->values;
        for (size_t j = 0; j < track->column_count; j++)
            values[j] = value_copy_into(track->types[j], values[j], &space);
    }
}

// Copies the `size` bytes that the rows borrow from elsewhere into a heap of that capacity. It is never NULL.
static void fill_heap(chunk_t *self, const track_t *track, size_t size, size_t capacity) {
    if (!self->heap || capacity != self->heap_capacity) {
        free(self->heap);
        self->heap = memory_alloc(capacity + 1);
        self->heap_capacity = capacity;
    }
    copy_borrowed(self, track, self->heap);
    self->heap_used = size;
}

static void own_borrowed(chunk_t *self, const track_t *track) {
    if (track->borrows && self->count) {
        size_t size = borrowed_size(self, track);
        fill_heap(self, track, size, size);
    }
}

// Squeezes out what dropped rows left, in place unless the heap is far from the right size.
static void make_heap_room(chunk_t *self, const track_t *track, size_t extra, buffer_t *spare) {
    if (self->heap && extra <= self->heap_capacity - self->heap_used)
        return;
    size_t size = borrowed_size(self, track);
    size_t needed = size + extra;
    copy_borrowed(self, track, buffer_reserve(spare, size));
    bool fits = needed + size / 2 <= self->heap_capacity && self->heap_capacity <= 8 * needed;
    fill_heap(self, track, size, fits ? self->heap_capacity : needed + size);
}

static void make_room(chunk_t *self, const track_t *track, size_t capacity) {
    self->capacity = (uint32_t)(capacity < CHUNK_CELLS ? capacity : CHUNK_CELLS);
    self->cells = memory_resize(self->cells, self->capacity, track->cell_size);
}

void chunk_insert(chunk_t *self, const track_t *track, size_t offset, int64_t time, const value_t *row,
                  buffer_t *spare) {
    size_t extra = 0;
    if (track->borrows) {
        for (size_t i = 0; i < track->column_count; i++)
            extra += value_borrowed_size(track->types[i], row[track->columns[i]]);
        make_heap_room(self, track, extra, spare);
    }
    if (self->count == self->capacity)
        make_room(self, track, 2 * (size_t)self->capacity + 1);
    cell_t *cell = chunk_cell(self, track, offset);
    if (offset < self->count)
        memmove(chunk_cell(self, track, offset + 1), cell, (self->count - offset) * track->cell_size);
    self->count++;
    if (track->resolution)
        memset(cell, 0, track->cell_size);
    cell->time = time;
    for (size_t i = 0; i < track->column_count; i++)
        cell->values[i] = row[track->columns[i]];
    if (track->borrows) {
        char *space = self->heap + self->heap_used;
        for (size_t i = 0; i < track->column_count; i++)
            cell->values[i] = value_copy_into(track->types[i], cell->values[i], &space);
        self->heap_used += extra;
    }
}

static void release_first(chunk_t *self, const track_t *track, size_t count) {
    for (size_t i = 0; track->resolution && i < count; i++)
        for (const measure_t *measure = track->measures; measure < track->measures + track->measure_count; measure++)
            accumulator_clear(measure->stored.aggregate, cell_state(chunk_cell(self, track, i), measure));
}

static void close_up(chunk_t *self, const track_t *track, size_t count) {
    self->count -= (uint32_t)count;
    if (self->count)
        memmove(self->cells, chunk_cell(self, track, count), self->count * track->cell_size);
    else
        self->heap_used = 0;
}

void chunk_drop_first(chunk_t *self, const track_t *track, size_t count) {
    release_first(self, track, count);
    close_up(self, track, count);
}

void chunk_split(chunk_t *self, const track_t *track, size_t count, chunk_t *earlier) {
    make_room(earlier, track, count);
    memcpy(earlier->cells, self->cells, count * track->cell_size);
    earlier->count = (uint32_t)count;
    own_borrowed(earlier, track);
    close_up(self, track, count);
}

size_t chunk_search(const chunk_t *self, const track_t *track, size_t from, int64_t time) {
    size_t to = self->count;
    if (from == to || chunk_cell(self, track, to - 1)->time < time)
        return to;
    if (chunk_cell(self, track, from)->time >= time)
        return from;
    while (from < to) {
        size_t middle = (from + to) / 2;
        if (chunk_cell(self, track, middle)->time < time)
            from = middle + 1;
        else
            to = middle;
    }
    return from;
}

// Each time is stored as the step from the one before, which is short. The arithmetic wraps.
void chunk_save(const chunk_t *self, const track_t *track, buffer_t *out) {
    pack_integer(out, self->count);
    uint64_t time = 0;
    for (size_t i = 0; i < self->count; i++) {
        const cell_t *cell = chunk_cell(self, track, i);
        pack_integer(out, (int64_t)((uint64_t)cell->time - time));
        time = (uint64_t)cell->time;
        for (size_t j = 0; j < track->column_count; j++)
            pack_value(out, track->types[j], cell->values[j]);
        for (size_t j = 0; track->resolution && j < track->measure_count; j++) {
            const measure_t *measure = &track->measures[j];
            measure_accumulator(measure)->save(measure->stored.aggregate, cell_state(cell, measure), out);
        }
    }
}

void chunk_load(chunk_t *self, const track_t *track, unpacker_t *in, arena_t *scratch) {
    uint64_t count = (uint64_t)unpack_integer(in);
    in->failed |= count > CHUNK_CELLS;
    if (in->failed || count == 0)
        return;
    make_room(self, track, count);
    memset(self->cells, 0, count * track->cell_size);
    self->count = (uint32_t)count;
    uint64_t time = 0;
    for (size_t i = 0; i < count; i++) {
        cell_t *cell = chunk_cell(self, track, i);
        time += (uint64_t)unpack_integer(in);
        cell->time = (int64_t)time;
        for (size_t j = 0; j < track->column_count; j++)
            cell->values[j] = unpack_value(in, track->types[j], scratch);
        for (size_t j = 0; track->resolution && j < track->measure_count; j++) {
            const measure_t *measure = &track->measures[j];
            measure_accumulator(measure)->load(measure->stored.aggregate, cell_state(cell, measure), in);
        }
    }
    own_borrowed(self, track);
    arena_reset(scratch);
}

size_t chunk_weigh(const chunk_t *self, const track_t *track) {
    size_t bytes = memory_weight(self->cells) + memory_weight(self->heap);
    for (size_t i = 0; track->resolution && i < self->count; i++)
        for (const measure_t *measure = track->measures; measure < track->measures + track->measure_count; measure++)
            if (measure_has_state(measure))
                bytes += accumulator_weigh(measure->stored.aggregate, cell_state(chunk_cell(self, track, i), measure));
    return bytes;
}

void chunk_free(chunk_t *self, const track_t *track) {
    release_first(self, track, self->count);
    free(self->cells);
    free(self->heap);
    *self = (chunk_t){0};
}
