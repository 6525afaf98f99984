#include "runtime/buffer.h"

#include "runtime/memory.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 64 };

void buffer_grow(buffer_t *self, size_t extra) {
    size_t capacity = self->capacity ? 2 * self->capacity : FIRST_CAPACITY;
    if (capacity <= self->size + extra)
        capacity = self->size + extra + 1;
    self->data = memory_resize(self->data, capacity, 1);
    self->capacity = capacity;
}

void buffer_vprintf(buffer_t *self, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, arguments);
    if (length > 0) {
        vsnprintf(buffer_reserve(self, (size_t)length), (size_t)length + 1, format, again);
        self->size += (size_t)length;
    }
    va_end(again);
}

void buffer_printf(buffer_t *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(self, format, arguments);
    va_end(arguments);
}

const char *buffer_string(buffer_t *self) {
    *buffer_reserve(self, 1) = '\0';
    return self->data;
}

void buffer_consume(buffer_t *self, size_t size) {
    assert(size <= self->size);
    self->size -= size;
    if (size && self->size)
        memmove(self->data, self->data + size, self->size);
}

void buffer_free(buffer_t *self) {
    free(self->data);
    *self = (buffer_t){0};
}
