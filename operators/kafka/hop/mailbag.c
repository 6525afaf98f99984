#include "operators/kafka/hop/mailbag.h"

#include "runtime/memory.h"

#include <stdlib.h>

enum { FULL_ENVELOPE = 256 << 10, KEPT_ENVELOPES = 2 };

envelope_t *mailbag_open(mailbag_t *self, const manifest_t *manifest, size_t sender) {
    if (self->is_open && self->envelopes[self->count - 1].bytes.size < FULL_ENVELOPE)
        return &self->envelopes[self->count - 1];
    if (self->count == self->capacity) {
        self->envelopes = memory_resize(self->envelopes, ++self->capacity, sizeof *self->envelopes);
        self->envelopes[self->count] = (envelope_t){0};
    }
    self->is_open = true;
    envelope_begin(&self->envelopes[self->count], manifest, sender);
    return &self->envelopes[self->count++];
}

size_t mailbag_remove(mailbag_t *self) {
    envelope_t first = self->envelopes[0];
    size_t size = first.bytes.size;
    memmove(self->envelopes, self->envelopes + 1, --self->count * sizeof first);
    if (self->count >= KEPT_ENVELOPES || first.bytes.capacity > 2 * (size_t)FULL_ENVELOPE)
        buffer_free(&first.bytes);
    self->envelopes[self->count] = first;
    self->is_open &= self->count > 0;
    self->removed++;
    return size;
}

void mailbag_free(mailbag_t *self) {
    for (size_t i = 0; i < self->capacity; i++)
        buffer_free(&self->envelopes[i].bytes);
    free(self->envelopes);
}
