#include "operators/kafka/hop/marks.h"

#include "runtime/memory.h"

#include <stdlib.h>
#include <xxhash.h>

static provenance_t *find_or_add(marks_t *self, int64_t input) {
    size_t first = 0;
    for (size_t end = self->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (self->items[middle].input < input)
            first = middle + 1;
        else
            end = middle;
    }
    if (first == self->count || self->items[first].input != input) {
        self->items = memory_resize(self->items, self->count + 1, sizeof *self->items);
        memmove(self->items + first + 1, self->items + first, (self->count++ - first) * sizeof *self->items);
        self->items[first] = (provenance_t){.input = input, .offset = -1};
    }
    return &self->items[first];
}

const provenance_t *marks_number(marks_t *self, const shard_feed_t *feed) {
    if (feed->topic != self->topic || feed->partition != self->partition) {
        uint64_t input = XXH3_64bits_withSeed(feed->topic, strlen(feed->topic), (uint64_t)feed->partition);
        self->latest = find_or_add(self, (int64_t)input);
        self->topic = feed->topic;
        self->partition = feed->partition;
    }
    provenance_t *mark = self->latest;
    // The marks are stored with the source's position, so a replay never goes back. A topic that is made anew does.
    mark->era += feed->offset < mark->offset;
    mark->ordinal = feed->offset == mark->offset ? mark->ordinal + 1 : 0;
    mark->offset = feed->offset;
    return mark;
}

// Any other era is taken for a new one: if that is wrong a row is repeated, where otherwise one would be lost.
bool marks_admit(marks_t *self, const provenance_t *from) {
    if (from->offset < 0)
        return true;
    if (!self->latest || self->latest->input != from->input)
        self->latest = find_or_add(self, from->input);
    provenance_t *mark = self->latest;
    bool is_new = from->era != mark->era || from->offset > mark->offset ||
                  (from->offset == mark->offset && from->ordinal > mark->ordinal);
    if (is_new)
        *mark = *from;
    return is_new;
}

void marks_save(const marks_t *self, buffer_t *out) {
    pack_array(out, self->count);
    for (size_t i = 0; i < self->count; i++) {
        pack_integer(out, self->items[i].input);
        pack_integer(out, self->items[i].era);
        pack_integer(out, self->items[i].offset);
        pack_integer(out, self->items[i].ordinal);
    }
}

void marks_restore(marks_t *self, unpacker_t *in) {
    for (size_t left = unpack_array(in); left > 0 && !in->failed; left--) {
        provenance_t *mark = find_or_add(self, unpack_integer(in));
        mark->era = unpack_integer(in);
        mark->offset = unpack_integer(in);
        mark->ordinal = unpack_integer(in);
    }
}

void marks_free(marks_t *self) {
    free(self->items);
    *self = (marks_t){0};
}
