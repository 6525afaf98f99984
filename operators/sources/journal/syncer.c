#include "operators/sources/journal/syncer.h"

#include "runtime/memory.h"
#include "runtime/thread.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

typedef struct {
    int *descriptors;
    size_t count;
} files_t;

struct syncer {
    int folder, event;
    int current; // The thread's own.
    pthread_t thread;
    _Atomic int64_t position;
    atomic_int error;

    pthread_mutex_t lock; // For what follows.
    pthread_cond_t changed;
    files_t added;
    int64_t requested;
    bool must_quit;
};

static void sync_file(syncer_t *self, int descriptor) {
    if (descriptor >= 0 && fdatasync(descriptor) != 0)
        self->error = errno;
}

static void adopt(syncer_t *self, int descriptor) {
    if (self->current >= 0)
        close(self->current);
    self->current = descriptor;
}

static void sync_all(syncer_t *self, files_t added) {
    sync_file(self, self->current);
    for (size_t i = 0; i < added.count; i++) {
        adopt(self, added.descriptors[i]);
        sync_file(self, self->current);
    }
    // EINVAL: this file system has no way to sync a folder.
    if (added.count && fsync(self->folder) != 0 && errno != EINVAL)
        self->error = errno;
    free(added.descriptors);
}

static bool has_work(const syncer_t *self) {
    return self->requested > self->position && !self->error;
}

static void *run(void *state) {
    syncer_t *self = state;
    pthread_setname_np(pthread_self(), "journal");
    pthread_mutex_lock(&self->lock);
    while (!self->must_quit) {
        if (!has_work(self)) {
            pthread_cond_wait(&self->changed, &self->lock);
            continue;
        }
        int64_t requested = self->requested;
        files_t added = self->added;
        self->added = (files_t){0};
        pthread_mutex_unlock(&self->lock);
        sync_all(self, added);
        if (!self->error)
            self->position = requested;
        eventfd_write(self->event, 1);
        pthread_mutex_lock(&self->lock);
        pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void release(syncer_t *self) {
    for (size_t i = 0; i < self->added.count; i++)
        adopt(self, self->added.descriptors[i]);
    adopt(self, -1);
    if (self->event >= 0)
        close(self->event);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self->added.descriptors);
    free(self);
}

syncer_t *syncer_new(int folder, tocsin_error_t *err) {
    syncer_t *self = memory_zalloc(1, sizeof *self);
    self->folder = folder;
    self->current = -1;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    self->event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (self->event >= 0 && thread_start(&self->thread, run, self))
        return self;
    tocsin_error_system(err, "cannot start the thread that syncs the journal");
    release(self);
    return NULL;
}

static void unlock_and_tell(syncer_t *self) {
    pthread_mutex_unlock(&self->lock);
    pthread_cond_broadcast(&self->changed);
}

void syncer_destroy(syncer_t **self_p) {
    syncer_t *self = *self_p;
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->must_quit = true;
    unlock_and_tell(self);
    pthread_join(self->thread, NULL);
    release(self);
    *self_p = NULL;
}

void syncer_add_file(syncer_t *self, int descriptor) {
    pthread_mutex_lock(&self->lock);
    self->added.descriptors = memory_resize(self->added.descriptors, self->added.count + 1, sizeof descriptor);
    self->added.descriptors[self->added.count++] = descriptor;
    pthread_mutex_unlock(&self->lock);
}

void syncer_request(syncer_t *self, int64_t position) {
    pthread_mutex_lock(&self->lock);
    self->requested = position;
    unlock_and_tell(self);
}

void syncer_wait(syncer_t *self) {
    pthread_mutex_lock(&self->lock);
    while (has_work(self))
        pthread_cond_wait(&self->changed, &self->lock);
    pthread_mutex_unlock(&self->lock);
}

int syncer_descriptor(const syncer_t *self) {
    return self->event;
}

int64_t syncer_position(const syncer_t *self) {
    return self->position;
}

int syncer_error(const syncer_t *self) {
    return self->error;
}
