// A store in one sorted array, which each write merges its batch into.
#include "runtime/memory.h"
#include "runtime/state/store.h"

#include <pthread.h>
#include <stdlib.h>

// The key's allocation holds the value too.
typedef struct {
    text_t key;
    text_t value;
} pair_t;

typedef struct {
    store_t store;
    pthread_rwlock_t lock;
    pair_t *pairs;
    size_t count;
} memory_store_t;

static pair_t copy_pair(const batch_change_t *change) {
    char *bytes = memory_alloc(change->key.size + change->value.size);
    memcpy(bytes, change->key.data, change->key.size);
    memcpy(bytes + change->key.size, change->value.data, change->value.size);
    return (pair_t){{bytes, change->key.size}, {bytes + change->key.size, change->value.size}};
}

static size_t first_not_before(const memory_store_t *self, text_t key) {
    size_t low = 0;
    size_t high = self->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (text_compare(self->pairs[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool get_pair(store_t *store, text_t key, buffer_t *value, bool *found_p, tocsin_error_t *err) {
    (void)err;
    memory_store_t *self = (memory_store_t *)store;
    pthread_rwlock_rdlock(&self->lock);
    size_t at = first_not_before(self, key);
    *found_p = at < self->count && text_equal(self->pairs[at].key, key);
    value->size = 0;
    if (*found_p)
        buffer_append_text(value, self->pairs[at].value);
    pthread_rwlock_unlock(&self->lock);
    return true;
}

static bool scan_pairs_from(store_t *store, text_t prefix, text_t from, store_visitor_t *visit, void *visitor,
                            tocsin_error_t *err) {
    memory_store_t *self = (memory_store_t *)store;
    bool ok = true;
    pthread_rwlock_rdlock(&self->lock);
    size_t at = first_not_before(self, from);
    for (; ok && at < self->count && store_key_has_prefix(self->pairs[at].key, prefix); at++)
        ok = visit(visitor, self->pairs[at].key, self->pairs[at].value, err);
    pthread_rwlock_unlock(&self->lock);
    return ok;
}

static bool scan_pairs(store_t *store, text_t prefix, store_visitor_t *visit, void *visitor, tocsin_error_t *err) {
    return scan_pairs_from(store, prefix, prefix, visit, visitor, err);
}

static bool merge_batch(store_t *store, const batch_t *batch, tocsin_error_t *err) {
    (void)err;
    memory_store_t *self = (memory_store_t *)store;
    size_t change_count = 0;
    batch_change_t *changes = batch_net_changes(batch, &change_count);
    pthread_rwlock_wrlock(&self->lock);
    pair_t *merged = memory_resize(NULL, self->count + change_count, sizeof *merged);
    size_t count = 0;
    size_t old = 0;
    for (size_t i = 0; i < change_count; i++) {
        while (old < self->count && text_compare(self->pairs[old].key, changes[i].key) < 0)
            merged[count++] = self->pairs[old++];
        if (old < self->count && text_equal(self->pairs[old].key, changes[i].key))
            free((void *)self->pairs[old++].key.data);
        if (!changes[i].deletes)
            merged[count++] = copy_pair(&changes[i]);
    }
    while (old < self->count)
        merged[count++] = self->pairs[old++];
    free(self->pairs);
    self->pairs = merged;
    self->count = count;
    pthread_rwlock_unlock(&self->lock);
    free(changes);
    return true;
}

static void free_pairs(store_t *store) {
    memory_store_t *self = (memory_store_t *)store;
    for (size_t i = 0; i < self->count; i++)
        free((void *)self->pairs[i].key.data);
    free(self->pairs);
    pthread_rwlock_destroy(&self->lock);
    free(self);
}

store_t *store_memory_new(void) {
    memory_store_t *self = memory_zalloc(1, sizeof *self);
    self->store = (store_t){
        .get = get_pair, .scan = scan_pairs, .scan_from = scan_pairs_from, .write = merge_batch, .close = free_pairs};
    pthread_rwlock_init(&self->lock, NULL);
    return &self->store;
}
