#include "operators/joins/row_index.h"

#include "runtime/bytes.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct {
    row_link_t first;
    size_t size;
    char key[];
} row_group_t;

struct row_slot {
    uint64_t hash;
    row_group_t *group;
};

void row_index_reset(row_index_t *self, size_t count) {
    arena_free(&self->arena);
    // At most a third full, so that most probes end at their first slot.
    size_t capacity = 4;
    while (capacity < 3 * count)
        capacity *= 2;
    self->slots = ARENA_NEW(&self->arena, struct row_slot, capacity);
    self->mask = capacity - 1;
}

void row_index_free(row_index_t *self) {
    arena_free(&self->arena);
}

static inline struct row_slot *slot_of(const row_index_t *self, text_t key, uint64_t hash) {
    for (size_t at = hash;; at++) {
        struct row_slot *slot = &self->slots[at & self->mask];
        if (!slot->group || (slot->hash == hash && bytes_equal((text_t){slot->group->key, slot->group->size}, key)))
            return slot;
    }
}

void row_index_add(row_index_t *self, text_t key, const struct value *row) {
    uint64_t hash = XXH3_64bits(key.data, key.size);
    struct row_slot *slot = slot_of(self, key, hash);
    const row_link_t *next = NULL;
    if (slot->group) {
        next = arena_copy(&self->arena, &slot->group->first, sizeof *next);
    } else {
        *slot = (struct row_slot){hash, arena_alloc(&self->arena, sizeof(row_group_t) + key.size)};
        slot->group->size = key.size;
        memcpy(slot->group->key, key.data, key.size);
    }
    slot->group->first = (row_link_t){row, next};
}

__attribute__((flatten)) const row_link_t *row_index_find(const row_index_t *self, text_t key) {
    const row_group_t *group = slot_of(self, key, XXH3_64bits(key.data, key.size))->group;
    return group ? &group->first : NULL;
}
