#include "operators/joins/shelf.h"

#include "runtime/memory.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct entry {
    const reference_t *reference;
    size_t borrowers;
    struct entry *next;

    pthread_mutex_t loading; // For what follows.
    bool is_loaded;
    reference_version_t version;
} entry_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static entry_t *entries;

static entry_t **find(const reference_t *reference) {
    entry_t **link = &entries;
    while (*link && (*link)->reference != reference)
        link = &(*link)->next;
    return link;
}

const reference_version_t *shelf_borrow(const reference_t *reference, shelf_loader_t *load, void *object,
                                        tocsin_error_t *err) {
    pthread_mutex_lock(&lock);
    entry_t **link = find(reference);
    if (!*link) {
        *link = memory_alloc(sizeof **link);
        **link = (entry_t){.reference = reference, .loading = PTHREAD_MUTEX_INITIALIZER};
    }
    entry_t *entry = *link;
    entry->borrowers++;
    pthread_mutex_unlock(&lock);

    pthread_mutex_lock(&entry->loading);
    bool is_loaded = entry->is_loaded = entry->is_loaded || load(object, &entry->version, err);
    pthread_mutex_unlock(&entry->loading);
    if (is_loaded)
        return &entry->version;
    shelf_give_back(reference);
    return NULL;
}

void shelf_give_back(const reference_t *reference) {
    pthread_mutex_lock(&lock);
    entry_t **link = find(reference), *entry = *link;
    bool is_last = entry && --entry->borrowers == 0;
    if (is_last)
        *link = entry->next;
    pthread_mutex_unlock(&lock);
    if (!is_last)
        return;
    arena_free(&entry->version.arena);
    free(entry);
}
