// What a function needs while it runs: failure, scratch results and caches.
#include "operators/expr/function.h"
#include "operators/expr/write.h"
#include "runtime/memory.h"
#include "runtime/text/utf8.h"

#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_QUOTE = 80 };

struct eval_cache {
    struct eval_cache *next;
    const void *key;
    void (*release)(void *block);
    max_align_t block[];
};

void eval_free(eval_t *self) {
    while (self->caches) {
        struct eval_cache *cache = self->caches;
        self->caches = cache->next;
        if (cache->release)
            cache->release(cache->block);
        free(cache);
    }
    buffer_free(&self->buffer);
    arena_free(&self->scratch);
}

// Cuts a long message between characters, since it becomes a STRING of a dead letter.
VPRINTF_LIKE(3) static void write_message(char *message, size_t capacity, const char *format, va_list arguments) {
    char whole[1024];
    vsnprintf(whole, sizeof whole, format, arguments);
    text_t text = text_of(whole);
    if (text.size >= capacity)
        text = utf8_prefix(text, capacity - 1);
    memcpy(message, text.data, text.size);
    message[text.size] = '\0';
}

value_t eval_fail(eval_t *self, const char *format, ...) {
    if (self->failed)
        return VALUE_NULL;
    self->failed = true;
    va_list arguments;
    va_start(arguments, format);
    write_message(self->error, sizeof self->error, format, arguments);
    va_end(arguments);
    return VALUE_NULL;
}

bool expr_refuse(expr_error_t *err, int argument, const char *format, ...) {
    err->argument = argument;
    va_list arguments;
    va_start(arguments, format);
    write_message(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    return false;
}

void *eval_cache(eval_t *self, const void *key, size_t size, void (*release)(void *block)) {
    for (struct eval_cache *cache = self->caches; cache; cache = cache->next)
        if (cache->key == key)
            return cache->block;
    struct eval_cache *cache = memory_zalloc(1, sizeof *cache + size);
    cache->next = self->caches;
    cache->key = key;
    cache->release = release;
    self->caches = cache;
    return cache->block;
}

buffer_t *eval_buffer(eval_t *self) {
    self->buffer.size = 0;
    return &self->buffer;
}

void *eval_reserve(eval_t *self, size_t size) {
    if (size > EVAL_MAX_RESULT) {
        eval_fail(self, "a result of %zu bytes is over the limit of %d MiB", size, EVAL_MAX_RESULT >> 20);
        return NULL;
    }
    self->built += size;
    if (self->built > EVAL_MAX_BUILT) {
        eval_fail(self, "the results for one row are over the limit of %d MiB", EVAL_MAX_BUILT >> 20);
        return NULL;
    }
    return arena_alloc(&self->scratch, size);
}

value_t eval_text(eval_t *self, text_t text) {
    if (!text.size)
        return value_text(TEXT(""));
    char *copy = eval_reserve(self, text.size);
    return copy ? value_text((text_t){memcpy(copy, text.data, text.size), text.size}) : VALUE_NULL;
}

const char *eval_quote(eval_t *self, const type_t *type, value_t value) {
    buffer_t *out = eval_buffer(self);
    expr_write_value(type, value, out);
    if (out->size > LONGEST_QUOTE) {
        out->size = utf8_prefix(buffer_text(out), LONGEST_QUOTE).size;
        buffer_append_string(out, "...");
    }
    return arena_string(&self->scratch, buffer_text(out));
}
