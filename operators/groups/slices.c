#include "operators/groups/slices.h"

#include "runtime/memory.h"

#include <stdlib.h>

size_t slices_after(const slices_t *self, int64_t time) {
    size_t low = 0;
    size_t high = self->count;
    if (high > 1 && self->items[high - 2].span.end <= time) // Most rows are for the newest.
        low = high - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (self->items[middle].span.end <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

slice_t *slices_insert(slices_t *self, size_t index, span_t span, const cell_layout_t *layout) {
    if (self->count == self->capacity) {
        self->capacity = self->capacity ? 2 * self->capacity : 1;
        self->items = memory_resize(self->items, self->capacity, sizeof *self->items);
    }
    slice_t *slice = &self->items[index];
    memmove(slice + 1, slice, (self->count++ - index) * sizeof *slice);
    *slice = (slice_t){.span = span, .cell = memory_zalloc(1, layout->size)};
    return slice;
}

static void free_cell(const cell_layout_t *layout, cell_t *cell) {
    if (cell && !layout->is_flat)
        cell_clear(layout, cell);
    free(cell);
}

void slices_erase(slices_t *self, size_t index, size_t count, const cell_layout_t *layout) {
    if (count == 0)
        return;
    slice_t *first = &self->items[index];
    for (size_t i = 0; i < count; i++) {
        free_cell(layout, first[i].cell);
        free_cell(layout, first[i].cache);
    }
    self->count -= count;
    memmove(first, first + count, (self->count - index) * sizeof *first);
}

void slices_save(void *grouper, const void *entry, buffer_t *out) {
    const slices_t *self = entry;
    grouper_save_tally(&self->tally, out);
    pack_array(out, self->count);
    for (size_t i = 0; i < self->count; i++) {
        pack_integer(out, self->items[i].span.start);
        pack_integer(out, self->items[i].span.end);
        cell_save(&((const grouper_t *)grouper)->config.layout, self->items[i].cell, out);
    }
}

void slices_load(void *grouper, void *entry, unpacker_t *in) {
    slices_t *self = entry;
    grouper_load_tally(&self->tally, in);
    for (size_t left = unpack_array(in); left && !in->failed; left--) {
        span_t span = {.start = unpack_integer(in)};
        span.end = unpack_integer(in);
        in->failed |= span.end <= span.start || (self->count && span.start < self->items[self->count - 1].span.end);
        slice_t *slice = slices_insert(self, self->count, span, &((const grouper_t *)grouper)->config.layout);
        grouper_load_cell(grouper, &self->tally, slice->cell, in);
    }
}

// Asking malloc would touch each block.
enum { BLOCK_OVERHEAD = 16 };

static size_t weigh_cell(const cell_layout_t *layout, const cell_t *cell) {
    return cell ? BLOCK_OVERHEAD + layout->size + (layout->is_flat ? 0 : cell_weigh(layout, cell)) : 0;
}

size_t slices_weigh(void *grouper, const void *entry) {
    const slices_t *self = entry;
    const cell_layout_t *layout = &((const grouper_t *)grouper)->config.layout;
    size_t bytes = self->capacity ? BLOCK_OVERHEAD + self->capacity * sizeof *self->items : 0;
    for (size_t i = 0; i < self->count; i++)
        bytes += weigh_cell(layout, self->items[i].cell) + weigh_cell(layout, self->items[i].cache);
    return bytes;
}

void slices_release(void *grouper, void *entry) {
    slices_t *self = entry;
    slices_erase(self, 0, self->count, &((const grouper_t *)grouper)->config.layout);
    free(self->items);
}
