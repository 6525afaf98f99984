// Private to runtime/state. The entries that have a deadline, in the order of time, then table, then key bytes.
//
// The heap is four-way and each entry knows its position. Three in four entries are leaves, and a busy key sinks to
// one and stays there, so postponing is usually a single store. Nothing is left to put right later, in one pause.
//
// Deadlines that are renewed as they fire, as sliding windows' are, come in order already. They wait in a queue beside
// the heap, which costs no sifting and shows which entries will be wanted next.
#pragma once

#include "runtime/state/entry.h"

typedef struct {
    int64_t time;
    // The table and the start of the key. A window's entries share a time, and this orders most without a visit.
    uint64_t rank;
    entry_t *entry;
} deadline_t;

// A ring, in order. An item that has left has no entry, and is never the first or the last.
typedef struct {
    deadline_t *items;
    uint32_t first, end; // They wrap, and are taken modulo the capacity.
    uint32_t capacity;   // A power of two.
    uint32_t count;      // Of the items with an entry.
} deadline_queue_t;

// Starts with both times TIME_NEVER.
typedef struct {
    int64_t earliest;  // Of the items and `elsewhere`.
    int64_t elsewhere; // No entry that is only in the store has an earlier deadline.
    deadline_t *items;
    size_t count;
    size_t capacity;
    deadline_queue_t queue;
    const deadline_t *next; // The next of all to fire, or NULL.
} deadline_heap_t;

// Sets the entry's deadline. TIME_NEVER takes it out of the heap.
void deadline_heap_set(deadline_heap_t *self, entry_t *entry, int64_t time);
// The same, for an entry that has just fired.
void deadline_heap_renew(deadline_heap_t *self, entry_t *entry, int64_t time);
void deadline_heap_set_elsewhere(deadline_heap_t *self, int64_t time);
void deadline_heap_free(deadline_heap_t *self);
