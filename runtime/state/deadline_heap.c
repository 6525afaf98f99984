#include "runtime/state/deadline_heap.h"

#include "runtime/memory.h"
#include "runtime/time/clock.h"

#include <assert.h>
#include <stdlib.h>

enum { BRANCHES = 4, FIRST_CAPACITY = 64, PREFETCH_DISTANCE = 4, CACHE_LINE = 64 };

// In an entry's position, if it is in the queue.
#define QUEUED (UINT32_C(1) << 31)

static uint64_t rank_of(const entry_t *entry) {
    text_t key = entry_key(entry);
    uint64_t rank = entry->table;
    for (size_t i = 0; i < sizeof rank - 1; i++)
        rank = rank << 8 | (i < key.size ? (unsigned char)key.data[i] : 0);
    return rank;
}

// Which of two items comes first cannot be predicted, so only a tie takes a branch.
static inline bool precedes(const deadline_t *left, const deadline_t *right) {
    if (__builtin_expect(((uint64_t)(left->time ^ right->time) | (left->rank ^ right->rank)) == 0, false))
        return text_compare(entry_key(left->entry), entry_key(right->entry)) < 0;
    return (left->time < right->time) | ((left->time == right->time) & (left->rank < right->rank));
}

static inline size_t least_child(const deadline_heap_t *self, size_t first) {
    const deadline_t *items = self->items;
    if (first + BRANCHES <= self->count) {
        size_t left = first + precedes(&items[first + 1], &items[first]);
        size_t right = first + 2 + precedes(&items[first + 3], &items[first + 2]);
        return left + (right - left) * precedes(&items[right], &items[left]);
    }
    size_t least = first;
    for (size_t child = first + 1; child < self->count; child++) {
        if (precedes(&items[child], &items[least]))
            least = child;
    }
    return least;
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
        size_t least = least_child(self, first);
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
        assert(self->count < QUEUED);
        self->capacity = self->capacity ? 2 * self->capacity : FIRST_CAPACITY;
        self->items = memory_resize(self->items, self->capacity, sizeof *self->items);
    }
    rise(self, self->count++, (deadline_t){time, rank_of(entry), entry});
}

static deadline_t *queue_at(const deadline_queue_t *self, uint32_t position) {
    return &self->items[position & (self->capacity - 1)];
}

static void grow_queue(deadline_queue_t *self) {
    assert(self->capacity < QUEUED);
    deadline_queue_t old = *self;
    self->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    self->items = memory_resize(NULL, self->capacity, sizeof *self->items);
    for (uint32_t position = old.first; position != old.end; position++)
        *queue_at(self, position) = *queue_at(&old, position);
    free(old.items);
}

// False if it would be out of order, or if the queue is mostly gaps.
static bool enqueue(deadline_queue_t *self, deadline_t item) {
    uint32_t length = self->end - self->first;
    if (length && (length / 2 > self->count || precedes(&item, queue_at(self, self->end - 1))))
        return false;
    if (length == self->capacity)
        grow_queue(self);
    item.entry->heap_position = self->end | QUEUED;
    *queue_at(self, self->end++) = item;
    self->count++;
    return true;
}

static void dequeue(deadline_queue_t *self, const entry_t *entry) {
    queue_at(self, entry->heap_position)->entry = NULL;
    self->count--;
    while (self->first != self->end && !queue_at(self, self->first)->entry)
        self->first++;
    while (self->first != self->end && !queue_at(self, self->end - 1)->entry)
        self->end--;
    const char *soon =
        self->count > PREFETCH_DISTANCE ? (const char *)queue_at(self, self->first + PREFETCH_DISTANCE)->entry : NULL;
    for (size_t line = 0; soon && line < 3; line++)
        __builtin_prefetch(soon + line * CACHE_LINE);
}

static void find_next(deadline_heap_t *self) {
    const deadline_t *queued = self->queue.count ? queue_at(&self->queue, self->queue.first) : NULL;
    self->next = !self->count || (queued && precedes(queued, self->items)) ? queued : self->items;
    deadline_heap_set_elsewhere(self, self->elsewhere);
}

void deadline_heap_renew(deadline_heap_t *self, entry_t *entry, int64_t time) {
    if (entry->deadline == TIME_NEVER && time != TIME_NEVER &&
        enqueue(&self->queue, (deadline_t){time, rank_of(entry), entry})) {
        entry->deadline = time;
        find_next(self);
    } else {
        deadline_heap_set(self, entry, time);
    }
}

void deadline_heap_set(deadline_heap_t *self, entry_t *entry, int64_t time) {
    if (time == entry->deadline)
        return;
    size_t at = entry->heap_position;
    if (entry->deadline == TIME_NEVER) {
        add(self, entry, time);
    } else if (at & QUEUED) {
        dequeue(&self->queue, entry);
        if (time != TIME_NEVER)
            add(self, entry, time);
    } else if (time != TIME_NEVER) {
        replace(self, at, (deadline_t){time, self->items[at].rank, entry});
    } else if (at != --self->count) {
        replace(self, at, self->items[self->count]);
    }
    entry->deadline = time;
    find_next(self);
}

void deadline_heap_set_elsewhere(deadline_heap_t *self, int64_t time) {
    self->elsewhere = time;
    self->earliest = self->next ? time_min(self->next->time, time) : time;
}

void deadline_heap_free(deadline_heap_t *self) {
    free(self->items);
    free(self->queue.items);
}
