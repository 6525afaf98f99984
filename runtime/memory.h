// Allocation that cannot return NULL: running out of memory aborts with a message.
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// For a program's start: has large blocks go back to the system when they are freed.
void memory_configure(void);

__attribute__((returns_nonnull, malloc)) void *memory_alloc(size_t size);
__attribute__((returns_nonnull, malloc)) void *memory_zalloc(size_t count, size_t size);
// `size` is a multiple of `alignment`.
__attribute__((returns_nonnull, malloc)) void *memory_alloc_aligned(size_t alignment, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *block, size_t count, size_t size);
__attribute__((returns_nonnull, malloc)) char *memory_strdup(const char *string);
// What a block from malloc takes, or 0 for NULL.
size_t memory_weight(const void *block);
