#include "operators/lake/source/tree_watch.h"

#include "operators/lake/source/tree.h"
#include "operators/net/watchset.h"
#include "runtime/memory.h"
#include "runtime/time/clock.h"

#include <stdlib.h>

#define WRITER_PATIENCE (5 * SECOND)

struct tree_watch {
    strings_t paths;
    watcher_t watcher;
    watchset_t watches;
    int64_t look_at; // By the monotonic clock.
    uint64_t digest;
};

static bool is_being_written(const listed_t *file) {
    return llabs(clock_read(CLOCK_REALTIME) - file->modified_ns / 1000) < WRITER_PATIENCE &&
           tree_print(file->path).is_unfinished;
}

static bool look(tree_watch_t *self) {
    arena_t arena = {0};
    uint64_t digest = 0;
    bool is_settled = true;
    watcher_begin(&self->watcher);
    for (size_t i = 0; i < self->paths.count; i++) {
        tree_t tree;
        tocsin_error_t ignored; // The load reports it.
        digest += tree_list(&tree, self->paths.items[i], &self->watcher, &arena, &ignored);
        for (size_t file = 0; file < tree.listing.count; file++) {
            digest += tree_stamp(&tree.listing.files[file]);
            is_settled = is_settled && !is_being_written(&tree.listing.files[file]);
        }
    }
    arena_free(&arena);
    bool must_repeat = watcher_sweep(&self->watcher) || self->watcher.refusal || !is_settled;
    self->look_at = must_repeat ? clock_read(CLOCK_MONOTONIC) + SECOND : TIME_NEVER;
    watchset_ring_at(&self->watches, self->look_at);
    bool has_changed = is_settled && digest != self->digest;
    self->digest = is_settled ? digest : self->digest;
    return has_changed;
}

tree_watch_t *tree_watch_new(strings_t paths, tocsin_error_t *err) {
    tree_watch_t *self = memory_zalloc(1, sizeof *self);
    self->paths = paths;
    if (watcher_open(&self->watcher, err) && watchset_open(&self->watches, err) &&
        watchset_add(&self->watches, self->watcher.descriptor, err))
        look(self);
    else
        tree_watch_destroy(&self);
    return self;
}

void tree_watch_destroy(tree_watch_t **self_p) {
    tree_watch_t *self = *self_p;
    if (!self)
        return;
    watchset_close(&self->watches);
    watcher_close(&self->watcher);
    free(self);
    *self_p = NULL;
}

int tree_watch_descriptor(const tree_watch_t *self) {
    return self->watches.descriptor;
}

bool tree_watch_take_change(tree_watch_t *self) {
    return (watcher_read(&self->watcher) || clock_read(CLOCK_MONOTONIC) >= self->look_at) && look(self);
}
