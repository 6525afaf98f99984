#include "runtime/state/store.h"

#include "runtime/memory.h"

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>

// In a batch, this is followed by the key and the value.
typedef struct {
    uint32_t key_size;
    uint32_t value_size;
} change_header_t;

#define DELETION UINT32_MAX

static void add_change(batch_t *self, text_t key, text_t value, bool deletes) {
    assert(key.size < DELETION && value.size < DELETION);
    change_header_t header = {(uint32_t)key.size, deletes ? DELETION : (uint32_t)value.size};
    buffer_append(&self->changes, &header, sizeof header);
    buffer_append_text(&self->changes, key);
    buffer_append_text(&self->changes, value);
    self->count++;
}

void batch_put(batch_t *self, text_t key, text_t value) {
    add_change(self, key, value, false);
}

void batch_delete(batch_t *self, text_t key) {
    add_change(self, key, TEXT(""), true);
}

void batch_absorb(batch_t *self, batch_t *other) {
    if (self->count == 0) {
        batch_free(self);
        *self = *other;
        *other = (batch_t){0};
        return;
    }
    buffer_append_text(&self->changes, buffer_text(&other->changes));
    self->count += other->count;
    batch_free(other);
}

void batch_free(batch_t *self) {
    buffer_free(&self->changes);
    self->count = 0;
}

// Changes to one key keep their order, which is that of their addresses.
static int compare_changes(const void *left_change, const void *right_change) {
    const batch_change_t *left = left_change;
    const batch_change_t *right = right_change;
    int order = text_compare(left->key, right->key);
    return order ? order : (left->key.data > right->key.data) - (left->key.data < right->key.data);
}

batch_change_t *batch_net_changes(const batch_t *self, size_t *count_p) {
    batch_change_t *changes = memory_resize(NULL, self->count, sizeof *changes);
    const char *at = self->changes.data;
    for (size_t i = 0; i < self->count; i++) {
        change_header_t header;
        memcpy(&header, at, sizeof header);
        bool deletes = header.value_size == DELETION;
        text_t key = {at + sizeof header, header.key_size};
        text_t value = {key.data + key.size, deletes ? 0 : header.value_size};
        changes[i] = (batch_change_t){key, value, deletes};
        at = value.data + value.size;
    }
    qsort(changes, self->count, sizeof *changes, compare_changes);
    size_t kept = 0;
    for (size_t i = 0; i < self->count; i++) {
        if (i + 1 == self->count || !text_equal(changes[i].key, changes[i + 1].key))
            changes[kept++] = changes[i];
    }
    *count_p = kept;
    return changes;
}

void store_destroy(store_t **self_p) {
    if (*self_p)
        (*self_p)->close(*self_p);
    *self_p = NULL;
}
