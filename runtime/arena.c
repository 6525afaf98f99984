#include "runtime/arena.h"

#include "runtime/memory.h"

#include <stdlib.h>

enum { FIRST_BLOCK = 1024, LARGEST_KEPT_BLOCK = 1 << 20 };

struct arena_block {
    struct arena_block *older;
    size_t size;
    char data[];
};

struct arena_cleanup {
    struct arena_cleanup *older;
    void (*release)(void *object);
    void *object;
};

void *arena_alloc_block(arena_t *self, size_t size) {
    size_t capacity = self->blocks ? 2 * self->blocks->size : FIRST_BLOCK;
    if (capacity > LARGEST_KEPT_BLOCK)
        capacity = LARGEST_KEPT_BLOCK;
    if (capacity <= size)
        capacity = size + 8;
    struct arena_block *block = memory_alloc(sizeof *block + capacity);
    *block = (struct arena_block){.older = self->blocks, .size = capacity};
    self->blocks = block;
    self->next = block->data + size;
    self->room = capacity - size;
    return block->data;
}

void *arena_zalloc(arena_t *self, size_t count, size_t size) {
    return memset(arena_alloc(self, count * size), 0, count * size);
}

void *arena_copy(arena_t *self, const void *data, size_t size) {
    void *copy = arena_alloc(self, size);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_string(arena_t *self, text_t text) {
    char *copy = arena_alloc(self, text.size + 1);
    if (text.size)
        memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    return copy;
}

char *arena_take_string(arena_t *self, buffer_t *buffer) {
    char *string = arena_string(self, buffer_text(buffer));
    buffer_free(buffer);
    return string;
}

char *arena_printf(arena_t *self, const char *format, ...) {
    buffer_t text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    return arena_take_string(self, &text);
}

void *arena_grow(arena_t *self, void *items, size_t count, size_t size) {
    bool is_full = (count & (count - 1)) == 0;
    if (!is_full)
        return items;
    void *larger = arena_zalloc(self, count ? 2 * count : 1, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

void arena_defer(arena_t *self, void (*release)(void *object), void *object) {
    struct arena_cleanup *cleanup = arena_alloc(self, sizeof *cleanup);
    *cleanup = (struct arena_cleanup){.older = self->cleanups, .release = release, .object = object};
    self->cleanups = cleanup;
}

static void release_all_but(arena_t *self, struct arena_block *kept) {
    for (const struct arena_cleanup *cleanup = self->cleanups; cleanup; cleanup = cleanup->older)
        cleanup->release(cleanup->object);
    for (struct arena_block *block = kept ? kept->older : self->blocks; block;) {
        struct arena_block *older = block->older;
        free(block);
        block = older;
    }
    *self = (arena_t){0};
    if (kept) {
        kept->older = NULL;
        *self = (arena_t){.next = kept->data, .room = kept->size, .blocks = kept};
    }
}

void arena_rewind(arena_t *self) {
    release_all_but(self, self->blocks && self->blocks->size <= LARGEST_KEPT_BLOCK ? self->blocks : NULL);
}

void arena_free(arena_t *self) {
    release_all_but(self, NULL);
}
