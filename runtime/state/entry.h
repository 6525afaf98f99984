// Private to runtime/state. An entry is one allocation: this header, the operator's struct, and the key's bytes.
#pragma once

#include "runtime/text.h"

#include <stdint.h>

typedef struct {
    int64_t deadline;
    uint32_t heap_position; // If it has a deadline.
    uint32_t list_position; // If it is on a list of changes.
    uint32_t key_offset;
    uint32_t key_size;
    uint32_t routed;
    uint8_t table;
    uint8_t list;       // Which list of changes it is on, or 0 if it is clean.
    uint8_t generation; // Of the last snapshot that saved it, or 0.
    bool is_used : 1;   // Since the search for entries to evict last passed it.
    bool is_stored : 1; // The store has its key, or will once the last snapshot has committed.
    bool is_removed : 1;
    bool has_undo : 1; // Its stored value has been noted, so writing it ahead takes no read.
    uint8_t marks : 4; // As stored.
} entry_t;

_Static_assert(sizeof(entry_t) % _Alignof(max_align_t) == 0, "the operator's struct is aligned as by malloc");

static inline void *entry_body(entry_t *self) {
    return self + 1;
}

static inline entry_t *entry_of_body(const void *body) {
    return (entry_t *)body - 1;
}

static inline text_t entry_key(const entry_t *self) {
    return (text_t){(const char *)self + self->key_offset, self->key_size};
}
