#include "runtime/memory.h"

#include "runtime/log.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *checked(void *block) {
    if (!block) {
        fputs(log_is_json() ? "{\"level\":\"error\",\"message\":\"out of memory\"}\n" : "tocsin: out of memory\n",
              stderr);
        abort();
    }
    return block;
}

// Left alone, glibc raises both limits to the size of a checkpoint's buffers, and each thread then keeps that much.
void memory_configure(void) {
#ifdef M_MMAP_THRESHOLD
    enum { LARGE_BLOCK = 1 << 20, MOST_SPARE = 4 << 20 };
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
    mallopt(M_TRIM_THRESHOLD, MOST_SPARE);
#endif
}

void *memory_alloc(size_t size) {
    return checked(malloc(size ? size : 1));
}

void *memory_zalloc(size_t count, size_t size) {
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *memory_alloc_aligned(size_t alignment, size_t size) {
    return checked(aligned_alloc(alignment, size ? size : alignment));
}

void *memory_resize(void *block, size_t count, size_t size) {
    return checked(reallocarray(block, count ? count : 1, size ? size : 1));
}

size_t memory_weight(const void *block) {
    return block ? malloc_usable_size((void *)block) + sizeof(size_t) : 0;
}

char *memory_strdup(const char *string) {
    return checked(strdup(string));
}
