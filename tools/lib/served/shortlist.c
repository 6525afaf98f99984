#include "tools/lib/served/shortlist.h"

#include "runtime/memory.h"

#include <stdlib.h>

// Keys that differ only beyond this come in either order.
enum { KEY_BYTES = 256 };

static text_t cut_key(text_t key) {
    return (text_t){key.data, key.size < KEY_BYTES ? key.size : KEY_BYTES};
}

static int compare_places(place_t left, place_t right) {
    if (left.rank != right.rank)
        return left.rank - right.rank;
    if (left.since != right.since)
        return left.since > right.since ? -1 : 1;
    if (left.alert != right.alert)
        return left.alert < right.alert ? -1 : 1;
    return text_compare(cut_key(left.key), cut_key(right.key));
}

static int compare_items(const void *left, const void *right) {
    return compare_places((*(nominee_t *const *)left)->place, (*(nominee_t *const *)right)->place);
}

void shortlist_free(shortlist_t *self) {
    for (size_t i = 0; i < self->count; i++)
        free(self->items[i]);
    free(self->items);
    *self = (shortlist_t){.limit = self->limit};
}

bool shortlist_wants(const shortlist_t *self, place_t place) {
    return self->count < self->limit || (self->count && compare_places(place, self->items[0]->place) < 0);
}

static void replace_last(shortlist_t *self, nominee_t *nominee) {
    free(self->items[0]);
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < self->count; at = child) {
        child += child + 1 < self->count && compare_items(&self->items[child + 1], &self->items[child]) > 0;
        if (compare_items(&self->items[child], &nominee) <= 0)
            break;
        self->items[at] = self->items[child];
    }
    self->items[at] = nominee;
}

static void take(shortlist_t *self, nominee_t *nominee) {
    if (self->count == self->limit) {
        replace_last(self, nominee);
        return;
    }
    if (self->count == self->capacity) {
        self->capacity = 2 * self->capacity + 1;
        self->items = memory_resize(self->items, self->capacity, sizeof *self->items);
    }
    size_t at = self->count++;
    for (; at && compare_items(&self->items[(at - 1) / 2], &nominee) < 0; at = (at - 1) / 2)
        self->items[at] = self->items[(at - 1) / 2];
    self->items[at] = nominee;
}

void shortlist_add(shortlist_t *self, place_t place, text_t content) {
    text_t key = cut_key(place.key);
    nominee_t *nominee = memory_alloc(sizeof *nominee + key.size + content.size);
    char *bytes = (char *)(nominee + 1);
    place.key = (text_t){memcpy(bytes, key.data, key.size), key.size};
    *nominee = (nominee_t){place, {memcpy(bytes + key.size, content.data, content.size), content.size}};
    take(self, nominee);
}

void shortlist_absorb(shortlist_t *self, shortlist_t *other) {
    while (other->count) {
        nominee_t *nominee = other->items[--other->count];
        if (shortlist_wants(self, nominee->place))
            take(self, nominee);
        else
            free(nominee);
    }
    shortlist_free(other);
}

void shortlist_sort(shortlist_t *self) {
    if (self->count)
        qsort(self->items, self->count, sizeof *self->items, compare_items);
}
