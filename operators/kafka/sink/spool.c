#include "operators/kafka/sink/spool.h"

void spool_add(spool_t *self, text_t key, text_t value) {
    spooled_t head = {(uint32_t)key.size, (uint32_t)value.size, key.data != NULL, SPOOLED_WAITING};
    size_t end = self->bytes.size + (size_t)spooled_span(&head);
    buffer_reserve(&self->bytes, end - self->bytes.size);
    buffer_append(&self->bytes, &head, sizeof head);
    if (key.data)
        buffer_append_text(&self->bytes, key);
    buffer_append_text(&self->bytes, value);
    self->bytes.size = end;
    self->count++;
}

void spool_drop(spool_t *self, int64_t count) {
    self->count -= count;
    for (; count > 0; count--)
        self->start += spooled_span(spool_at(self, self->start));
    // Moving no more than has left keeps the cost of a message constant.
    if (self->start > self->base && self->start - self->base >= spool_size(self)) {
        buffer_consume(&self->bytes, (size_t)(self->start - self->base));
        self->base = self->start;
    }
}

void spool_free(spool_t *self) {
    buffer_free(&self->bytes);
    *self = (spool_t){0};
}
