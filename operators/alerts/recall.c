#include "operators/alerts/recall.h"

#include "runtime/memory.h"

#include <stdlib.h>

// What an entry costs beside its key and block: its header, its slot in the index, and the allocator's own.
enum { ENTRY_OVERHEAD = 128, BLOCK_STEP = 64 };

// Entries may point to each other, since those of a state that has no store never move.
typedef struct recollection {
    struct recollection *older, *newer;
    void *block;
    size_t capacity;
} recollection_t;

static void release(void *owner, void *entry) {
    (void)owner;
    free(((recollection_t *)entry)->block);
}

void recall_free(recall_t *self) {
    state_destroy(&self->memory);
}

static void detach(recall_t *self, const recollection_t *entry) {
    *(entry->older ? &entry->older->newer : &self->oldest) = entry->newer;
    *(entry->newer ? &entry->newer->older : &self->newest) = entry->older;
}

static void attach(recall_t *self, recollection_t *entry) {
    entry->older = self->newest;
    entry->newer = NULL;
    *(self->newest ? &self->newest->newer : &self->oldest) = entry;
    self->newest = entry;
}

static void forget_oldest(recall_t *self) {
    const recollection_t *entry = self->oldest;
    detach(self, entry);
    self->bytes -= ENTRY_OVERHEAD + state_key_of(self->table, entry).bytes.size + entry->capacity;
    self->has_forgotten = true;
    state_remove(self->table, entry);
}

void *recall_write(recall_t *self, text_t key, size_t size) {
    if (!self->memory) {
        self->memory = state_new("recall", false);
        self->table = state_add_table(self->memory, &(state_class_t){.release = release}, sizeof(recollection_t), NULL);
    }
    bool is_new = false;
    recollection_t *entry = state_touch(self->table, state_key(key), &is_new);
    if (is_new)
        self->bytes += ENTRY_OVERHEAD + key.size;
    else
        detach(self, entry);
    attach(self, entry);
    if (size > entry->capacity) {
        size += BLOCK_STEP - size % BLOCK_STEP;
        self->bytes += size - entry->capacity;
        free(entry->block);
        entry->block = memory_zalloc(1, size);
        entry->capacity = size;
    }
    while (self->bytes > self->limit && self->oldest != entry)
        forget_oldest(self);
    return entry->block;
}

const void *recall_read(const recall_t *self, text_t key) {
    const recollection_t *entry = self->memory ? state_find(self->table, state_key(key)) : NULL;
    return entry ? entry->block : NULL;
}
