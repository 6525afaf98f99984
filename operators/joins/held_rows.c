#include "operators/joins/held_rows.h"

#include "runtime/memory.h"

#include <stdlib.h>
#include <string.h>

size_t held_rows_after(const held_rows_t *self, int64_t time) {
    size_t low = self->begin;
    size_t high = self->end;
    if (low < high && self->rows[high - 1].time <= time) // Most rows come in order.
        return high;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (self->rows[middle].time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static held_t *array_of(const held_rows_t *self) {
    return self->capacity > 1 ? self->rows : NULL;
}

// Leaves as much room as there are rows, so the moves cost a constant for each row, and a burst's memory comes back.
static void make_room(held_rows_t *self) {
    size_t count = self->end - self->begin;
    if (count == 0) {
        free(array_of(self));
        *self = (held_rows_t){.rows = &self->only, .capacity = 1};
        return;
    }
    memmove(self->rows, self->rows + self->begin, count * sizeof *self->rows);
    held_t *rows = memory_resize(array_of(self), 2 * count, sizeof *rows);
    if (self->capacity == 1)
        rows[0] = self->only;
    *self = (held_rows_t){.rows = rows, .end = count, .capacity = 2 * count};
}

void held_rows_insert(held_rows_t *self, size_t index, held_t row) {
    size_t later = self->end - index;
    if (self->end == self->capacity)
        make_room(self);
    held_t *place = self->rows + self->end++ - later;
    if (later)
        memmove(place + 1, place, later * sizeof row);
    *place = row;
}

void held_rows_erase(held_rows_t *self, size_t index, size_t count) {
    if (count == 0)
        return;
    size_t before = index - self->begin;
    size_t after = self->end - index - count;
    if (before <= after) {
        memmove(self->rows + self->begin + count, self->rows + self->begin, before * sizeof *self->rows);
        self->begin += count;
    } else {
        memmove(self->rows + index, self->rows + index + count, after * sizeof *self->rows);
        self->end -= count;
    }
}

size_t held_rows_weigh(const held_rows_t *self) {
    enum { SAMPLES = 16 };
    size_t stride = (self->end - self->begin) / SAMPLES + 1;
    size_t bytes = memory_weight(array_of(self));
    for (size_t i = self->begin; i < self->end; i += stride)
        bytes += stride * memory_weight(self->rows[i].values);
    return bytes;
}

void held_rows_free(held_rows_t *self) {
    for (size_t i = self->begin; i < self->end; i++)
        free(self->rows[i].values);
    free(array_of(self));
}
