// Memory that is freed all at once: a plan's, or one record's scratch. A zeroed arena is empty and ready.
#pragma once

#include "runtime/buffer.h"

typedef struct {
    char *next;
    size_t room;
    struct arena_block *blocks;
    struct arena_cleanup *cleanups;
    bool used;
} arena_t;

#define ARENA_NEW(arena, type, count) ((type *)arena_zalloc((arena), (count), sizeof(type)))

__attribute__((returns_nonnull)) void *arena_alloc_block(arena_t *self, size_t size);

// Uninitialised, and aligned to 8 bytes.
__attribute__((returns_nonnull)) static inline void *arena_alloc(arena_t *self, size_t size) {
    size = (size + 7) & ~(size_t)7;
    self->used = true;
    if (size >= self->room)
        return arena_alloc_block(self, size);
    void *block = self->next;
    self->next += size;
    self->room -= size;
    return block;
}

__attribute__((returns_nonnull)) void *arena_zalloc(arena_t *self, size_t count, size_t size);
__attribute__((returns_nonnull)) void *arena_copy(arena_t *self, const void *data, size_t size);
// A terminated copy.
__attribute__((returns_nonnull)) char *arena_string(arena_t *self, text_t text);
__attribute__((returns_nonnull)) PRINTF_LIKE(2) char *arena_printf(arena_t *self, const char *format, ...);
// Moves the buffer's contents here, terminated, and frees the buffer.
__attribute__((returns_nonnull)) char *arena_take_string(arena_t *self, buffer_t *buffer);
// Makes room for one more item in an array of `count` that only this function has allocated (or NULL).
__attribute__((returns_nonnull)) void *arena_grow(arena_t *self, void *items, size_t count, size_t size);
// Calls `release` when the arena is reset or freed, the latest first.
void arena_defer(arena_t *self, void (*release)(void *object), void *object);

void arena_rewind(arena_t *self);

// Forgets the contents and keeps a block, so that a steady load allocates nothing.
static inline void arena_reset(arena_t *self) {
    if (self->used)
        arena_rewind(self);
}

void arena_free(arena_t *self);
