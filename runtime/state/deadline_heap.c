#include "runtime/state/deadline_heap.h"

#include "runtime/memory.h"
#include "runtime/time/clock.h"

#include <assert.h>
#include <stdlib.h>

enum { BRANCHES = 4, FIRST_CAPACITY = 64 };

static uint64_t rank_of(const entry_t *entry) {
    text_t key = entry_key(entry);
    uint64_t rank = entry->table;
    for (size_t i = 0; i < sizeof rank - 1; i++)
        rank = rank << 8 | (i < key.size ? (unsigned char)key.data[i] : 0);
    return rank;
}

static inline bool precedes(const deadline_t *left, const deadline_t *right) {
    if (left->time != right->time)
        return left->time < right->time;
    if (left->rank != right->rank)
        return left->rank < right->rank;
    return text_compare(entry_key(left->entry), entry_key(right->entry)) < 0;
}

static inline void place(deadline_heap_t *self, size_t at, deadline_t item) {
    self->items[at] = item;
    item.entry->heap_position = (uint32_t)at;
}

static void rise(deadline_heap_t *self, size_t at, deadline_t item) {
    while (at > 0 && precedes(&item, &self->items[(at - 1) / BRANCHES])) {
        place(self, at, self->items[(at - 1) / BRANCHES]);
        at = (at - 1) / BRANCHES;
    }
    place(self, at, item);
}

static void sink(deadline_heap_t *self, size_t at, deadline_t item) {
    for (size_t first = at * BRANCHES + 1; first < self->count; first = at * BRANCHES + 1) {
        size_t end = first + BRANCHES < self->count ? first + BRANCHES : self->count;
        size_t least = first;
        for (size_t child = first + 1; child < end; child++) {
            if (precedes(&self->items[child], &self->items[least]))
                least = child;
        }
        if (!precedes(&self->items[least], &item))
            break;
        place(self, at, self->items[least]);
        at = least;
    }
    place(self, at, item);
}

static void replace(deadline_heap_t *self, size_t at, deadline_t item) {
    if (precedes(&item, &self->items[at]))
        rise(self, at, item);
    else
        sink(self, at, item);
}

static void add(deadline_heap_t *self, entry_t *entry, int64_t time) {
    if (self->count == self->capacity) {
        assert(self->count < UINT32_MAX);
        self->capacity = self->capacity ? 2 * self->capacity : FIRST_CAPACITY;
        self->items = memory_resize(self->items, self->capacity, sizeof *self->items);
    }
    rise(self, self->count++, (deadline_t){time, rank_of(entry), entry});
}

void deadline_heap_set(deadline_heap_t *self, entry_t *entry, int64_t time) {
    if (time == entry->deadline)
        return;
    size_t at = entry->heap_position;
    if (entry->deadline == TIME_NEVER)
        add(self, entry, time);
    else if (time != TIME_NEVER)
        replace(self, at, (deadline_t){time, self->items[at].rank, entry});
    else if (at != --self->count)
        replace(self, at, self->items[self->count]);
    entry->deadline = time;
    deadline_heap_set_elsewhere(self, self->elsewhere);
}

void deadline_heap_set_elsewhere(deadline_heap_t *self, int64_t time) {
    self->elsewhere = time;
    self->earliest = self->count ? time_min(self->items[0].time, time) : time;
}

void deadline_heap_free(deadline_heap_t *self) {
    free(self->items);
}
