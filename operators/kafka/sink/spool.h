// Encoded messages, in order. A position counts bytes since the spool was made, so it stays good as others leave.
#pragma once

#include "runtime/buffer.h"

#include <stdint.h>

typedef enum {
    SPOOLED_WAITING,
    SPOOLED_OVERTOOK, // Acknowledged, but ahead of an earlier one of its partition that failed.
    SPOOLED_ACKNOWLEDGED,
    SPOOLED_REFUSED,
} spooled_state_t;

// Its key and its value follow. A pointer to one is good until the spool next changes.
typedef struct {
    uint32_t key_size, value_size;
    bool has_key;
    uint8_t state;
} spooled_t;

// Zeroed is empty and ready.
typedef struct {
    buffer_t bytes;
    int64_t base;  // The position of the buffer's first byte.
    int64_t start; // Of the first message.
    int64_t count;
} spool_t;

// A key whose `data` is NULL is absent.
void spool_add(spool_t *self, text_t key, text_t value);
// Removes that many messages from the front.
void spool_drop(spool_t *self, int64_t count);
void spool_free(spool_t *self);

static inline int64_t spool_end(const spool_t *self) {
    return self->base + (int64_t)self->bytes.size;
}

static inline int64_t spool_size(const spool_t *self) {
    return spool_end(self) - self->start;
}

static inline spooled_t *spool_at(const spool_t *self, int64_t position) {
    return (spooled_t *)(self->bytes.data + (position - self->base));
}

// From its position to the next one's.
static inline int64_t spooled_span(const spooled_t *self) {
    enum { ALIGNMENT = _Alignof(spooled_t) };
    return ((int64_t)sizeof *self + self->key_size + self->value_size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static inline text_t spooled_key(const spooled_t *self) {
    return (text_t){self->has_key ? (const char *)(self + 1) : NULL, self->key_size};
}

static inline text_t spooled_value(const spooled_t *self) {
    return (text_t){(const char *)(self + 1) + self->key_size, self->value_size};
}
