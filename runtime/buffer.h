// Growable bytes. A zeroed buffer is empty and ready.
#pragma once

#include "runtime/error.h"
#include "runtime/text.h"

typedef struct {
    char *data;
    size_t size;
    size_t capacity;
} buffer_t;

void buffer_grow(buffer_t *self, size_t extra);

// Room for `extra` more bytes, and where it starts. The caller adds what it wrote to `size`.
static inline char *buffer_reserve(buffer_t *self, size_t extra) {
    if (extra >= self->capacity - self->size)
        buffer_grow(self, extra);
    return self->data + self->size;
}

static inline void buffer_append(buffer_t *self, const void *data, size_t size) {
    if (size) {
        memcpy(buffer_reserve(self, size), data, size);
        self->size += size;
    }
}

static inline void buffer_append_char(buffer_t *self, char byte) {
    *buffer_reserve(self, 1) = byte;
    self->size++;
}

static inline void buffer_append_text(buffer_t *self, text_t text) {
    buffer_append(self, text.data, text.size);
}

static inline void buffer_append_string(buffer_t *self, const char *string) {
    buffer_append(self, string, strlen(string));
}

static inline text_t buffer_text(const buffer_t *self) {
    return (text_t){self->data ? self->data : "", self->size};
}

PRINTF_LIKE(2) void buffer_printf(buffer_t *self, const char *format, ...);
VPRINTF_LIKE(2) void buffer_vprintf(buffer_t *self, const char *format, va_list arguments);
// Lends the contents with a terminator, which `size` does not count.
const char *buffer_string(buffer_t *self);
// Removes the first `size` bytes.
void buffer_consume(buffer_t *self, size_t size);
// Leaves the buffer empty and ready.
void buffer_free(buffer_t *self);
