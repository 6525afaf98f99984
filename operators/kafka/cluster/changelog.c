#include "operators/kafka/cluster/changelog.h"

#include "operators/kafka/cluster/postings.h"
#include "runtime/memory.h"

#include <stdlib.h>

typedef struct {
    store_t store;
    replica_t *replica;
    scribe_t *scribe;
    pthread_mutex_t write_lock;
    _Atomic int64_t commits;
    tocsin_error_t failure; // Of the first write that failed.
} changelog_store_t;

static bool get_value(store_t *store, text_t key, buffer_t *value, bool *found_p, tocsin_error_t *err) {
    return replica_get(((changelog_store_t *)store)->replica, key, value, found_p, err);
}

static bool scan_values_from(store_t *store, text_t prefix, text_t from, store_visitor_t *visit, void *visitor,
                             tocsin_error_t *err) {
    return replica_scan(((changelog_store_t *)store)->replica, prefix, from, visit, visitor, err);
}

static bool scan_values(store_t *store, text_t prefix, store_visitor_t *visit, void *visitor, tocsin_error_t *err) {
    return scan_values_from(store, prefix, prefix, visit, visitor, err);
}

static bool commit(changelog_store_t *self, const batch_change_t *changes, size_t count, tocsin_error_t *err) {
    replica_t *replica = self->replica;
    if (!scribe_commit(self->scribe, changes, count, &replica->seal, err))
        return false;
    self->commits++;
    batch_t state = {0};
    for (const batch_change_t *change = changes; change < changes + count; change++) {
        if (change->deletes)
            batch_delete(&state, change->key);
        else if (!posting_read(change, &(posting_t){0}))
            batch_put(&state, change->key, change->value);
    }
    replica->current_at = clock_read(CLOCK_REALTIME);
    return replica_write(replica, &state, &replica->seal, err);
}

static bool write_batch(store_t *store, const batch_t *batch, tocsin_error_t *err) {
    changelog_store_t *self = (changelog_store_t *)store;
    size_t count = 0;
    batch_change_t *changes = batch_net_changes(batch, &count);
    pthread_mutex_lock(&self->write_lock);
    bool ok = self->failure.code == TOCSIN_OK && (!count || commit(self, changes, count, &self->failure));
    if (!ok)
        *err = self->failure;
    pthread_mutex_unlock(&self->write_lock);
    free(changes);
    return ok;
}

static void close_store(store_t *store) {
    pthread_mutex_destroy(&((changelog_store_t *)store)->write_lock);
    free(store);
}

store_t *changelog_store_new(replica_t *replica, scribe_t *scribe) {
    changelog_store_t *self = memory_zalloc(1, sizeof *self);
    self->store = (store_t){get_value, scan_values, scan_values_from, write_batch, close_store};
    self->replica = replica;
    self->scribe = scribe;
    pthread_mutex_init(&self->write_lock, NULL);
    return &self->store;
}

int64_t changelog_store_commits(store_t *store) {
    return ((changelog_store_t *)store)->commits;
}
