// The part of a request that workers share with the control actor: the items on their way out, and how it ended.
#pragma once

#include "runtime/buffer.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

enum {
    ANSWER_CHUNK = 64 * 1024, // Worth sending at once.
    ANSWER_FULL = 256 * 1024,
    ANSWER_BRIM = 1024 * 1024, // Full, for a listener.
};

typedef struct {
    pthread_mutex_t lock;
    buffer_t items;
    tocsin_error_t failure; // It does not change once `has_failed` is set.
    atomic_size_t size;     // Of the items.
    _Atomic int64_t missed;
    atomic_bool has_failed;
    atomic_bool is_awaited; // The control actor has no timer for it, and wants a ring for the next item.
} answer_t;

void answer_init(answer_t *self);
void answer_close(answer_t *self);
// Does nothing once it has failed.
void answer_add(answer_t *self, text_t item);
VPRINTF_LIKE(3) void answer_fail(answer_t *self, tocsin_code_t code, const char *format, va_list arguments);
// Replaces the contents of `items`.
void answer_take(answer_t *self, buffer_t *items);
