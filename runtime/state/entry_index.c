#include "runtime/state/entry_index.h"

#include "runtime/memory.h"
#include "runtime/time/clock.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/random.h>

// Far apart, so that a count that hovers at one does not split and join by turns.
enum { SPLIT_AT = SEGMENT_SLOTS * 3 / 4, JOIN_AT = SEGMENT_SLOTS / 4 };

static unsigned char process_secret[XXH3_SECRET_SIZE_MIN];

static void choose_secret(void) {
    if (getrandom(process_secret, sizeof process_secret, GRND_NONBLOCK) == (ssize_t)sizeof process_secret)
        return;
    // Early in boot, or in a sandbox: the time and a randomised address are what there is.
    uint64_t word = (uint64_t)clock_read(CLOCK_REALTIME) ^ (uintptr_t)&word;
    for (size_t at = 0; at + sizeof word <= sizeof process_secret; at += sizeof word) {
        word = XXH64(&word, sizeof word, at);
        memcpy(process_secret + at, &word, sizeof word);
    }
}

static entry_segment_t *new_segment(size_t depth) {
    entry_segment_t *segment = memory_zalloc(1, sizeof *segment);
    segment->depth = depth;
    return segment;
}

static size_t directory_size(const entry_index_t *self) {
    return (size_t)1 << self->depth;
}

// How many items of the directory point to the segment.
static size_t span_of(const entry_index_t *self, const entry_segment_t *segment) {
    return (size_t)1 << (self->depth - segment->depth);
}

void entry_index_init(entry_index_t *self) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_secret);
    *self = (entry_index_t){.directory = memory_alloc(sizeof *self->directory), .secret = process_secret};
    self->directory[0] = new_segment(0);
}

void entry_index_free(entry_index_t *self) {
    for (size_t place = 0; place < directory_size(self);) {
        entry_segment_t *segment = self->directory[place];
        place += span_of(self, segment);
        free(segment);
    }
    free(self->directory);
}

static void put_slot(entry_index_t *self, entry_slot_t slot) {
    entry_segment_t *segment = self->directory[entry_index_place(self, slot.hash)];
    size_t at = slot.hash % SEGMENT_SLOTS;
    while (segment->slots[at].entry)
        at = (at + 1) % SEGMENT_SLOTS;
    segment->slots[at] = slot;
    segment->count++;
}

// Points to the segment each item of the aligned span that includes `place`.
static void install(entry_index_t *self, size_t place, entry_segment_t *segment) {
    size_t span = span_of(self, segment);
    for (size_t i = 0; i < span; i++)
        self->directory[(place & ~(span - 1)) + i] = segment;
}

// Moves the slots of a segment that the directory no longer points to.
static void dissolve(entry_index_t *self, entry_segment_t *segment) {
    for (size_t at = 0; at < SEGMENT_SLOTS; at++) {
        if (segment->slots[at].entry)
            put_slot(self, segment->slots[at]);
    }
    free(segment);
}

static void double_directory(entry_index_t *self) {
    self->depth++;
    self->directory = memory_resize(self->directory, directory_size(self), sizeof *self->directory);
    for (size_t place = directory_size(self) - 1; place > 0; place--)
        self->directory[place] = self->directory[place / 2];
}

static void split(entry_index_t *self, uint64_t hash) {
    entry_segment_t *full = self->directory[entry_index_place(self, hash)];
    if (full->depth == self->depth)
        double_directory(self);
    size_t place = entry_index_place(self, hash);
    install(self, place, new_segment(full->depth + 1));
    install(self, place ^ (span_of(self, full) / 2), new_segment(full->depth + 1));
    dissolve(self, full);
}

void entry_index_add(entry_index_t *self, uint64_t hash, entry_t *entry) {
    while (self->directory[entry_index_place(self, hash)]->count >= SPLIT_AT)
        split(self, hash);
    put_slot(self, (entry_slot_t){hash, entry});
}

static void join_if_sparse(entry_index_t *self, size_t place) {
    entry_segment_t *segment = self->directory[place];
    if (segment->depth == 0 || segment->count > JOIN_AT || self->visitors)
        return;
    entry_segment_t *sibling = self->directory[place ^ span_of(self, segment)];
    if (sibling->depth != segment->depth || segment->count + sibling->count > JOIN_AT)
        return;
    sibling->depth--;
    install(self, place, sibling);
    dissolve(self, segment);
}

void entry_index_remove(entry_index_t *self, const entry_t *entry) {
    uint64_t hash = entry_index_hash(self, entry_key(entry));
    size_t place = entry_index_place(self, hash);
    entry_slot_t *slots = self->directory[place]->slots;
    size_t hole = hash % SEGMENT_SLOTS;
    while (slots[hole].entry != entry)
        hole = (hole + 1) % SEGMENT_SLOTS;
    // Each later slot of the run moves back into the hole, unless that would put it before its home.
    for (size_t at = (hole + 1) % SEGMENT_SLOTS; slots[at].entry; at = (at + 1) % SEGMENT_SLOTS) {
        if ((at - slots[at].hash) % SEGMENT_SLOTS >= (at - hole) % SEGMENT_SLOTS) {
            slots[hole] = slots[at];
            hole = at;
        }
    }
    slots[hole].entry = NULL;
    self->directory[place]->count--;
    join_if_sparse(self, place);
}

bool entry_index_walk(entry_index_t *self, uint64_t *cursor_p, void (*visit)(void *visitor, entry_t *entry),
                      void *visitor) {
    const entry_segment_t *segment = self->directory[entry_index_place(self, *cursor_p)];
    // A removal shifts slots, so the visits go by a copy.
    entry_t *entries[SEGMENT_SLOTS];
    size_t count = 0;
    for (size_t at = 0; at < SEGMENT_SLOTS; at++) {
        if (segment->slots[at].entry && segment->slots[at].hash >= *cursor_p)
            entries[count++] = segment->slots[at].entry;
    }
    *cursor_p = (*cursor_p | UINT64_MAX >> segment->depth) + 1;
    self->visitors++;
    for (size_t i = 0; i < count; i++)
        visit(visitor, entries[i]);
    self->visitors--;
    return *cursor_p != 0;
}

void entry_index_each(entry_index_t *self, void (*visit)(void *visitor, entry_t *entry), void *visitor) {
    for (uint64_t cursor = 0; entry_index_walk(self, &cursor, visit, visitor);)
        continue;
}
