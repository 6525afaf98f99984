#include "operators/sources/content/trail.h"

#include <xxhash.h>

void trail_extend(trail_t *self, text_t bytes) {
    size_t filled = trail_sample_size(self->length), room = TRAIL_SAMPLE - filled;
    size_t added = trail_sample_size((int64_t)bytes.size);
    size_t kept = added <= room ? filled : TRAIL_SAMPLE - added;
    memcpy(self->head + filled, bytes.data, added < room ? added : room);
    memmove(self->tail, self->tail + filled - kept, kept);
    memcpy(self->tail + kept, bytes.data + bytes.size - added, added);
    self->length += (int64_t)bytes.size;
}

fingerprint_t trail_fingerprint(const trail_t *self) {
    size_t size = trail_sample_size(self->length);
    return (fingerprint_t){self->length, XXH3_64bits(self->head, size), XXH3_64bits(self->tail, size)};
}

bool trail_matches(const trail_t *self, fingerprint_t fingerprint) {
    fingerprint_t own = trail_fingerprint(self);
    return own.length == fingerprint.length &&
           (!own.length || (own.head == fingerprint.head && own.tail == fingerprint.tail));
}

bool trail_begins(const trail_t *self, const trail_t *other) {
    size_t size = trail_sample_size(self->length);
    return size <= trail_sample_size(other->length) && memcmp(self->head, other->head, size) == 0;
}
