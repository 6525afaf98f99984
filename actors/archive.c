#include "actors/archive.h"

#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/state/savepoint_series.h"
#include "runtime/thread.h"
#include "runtime/time/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>

// A copy's thread waits while this much has not been taken.
enum { READY_LIMIT = 256 << 10 };

struct archive {
    const plan_t *plan;
    store_t *store;
    pthread_mutex_t lock; // Of all that follows, and of the copies.
    pthread_cond_t changed;
    size_t holders; // The job, and each copy.
    size_t readers; // Copies that still use the store.
    bool is_closing, has_finished;
    bool has_keeper;
    pthread_t keeper;
    savepoint_series_t series;
};

struct archive_copy {
    archive_t *archive;
    pthread_t thread;
    buffer_t ready;
    bool is_abandoned, is_over;
    tocsin_error_t failure;
};

static bool start_thread(pthread_t *thread, void *(*run)(void *), void *owner, tocsin_error_t *err) {
    return thread_start(thread, run, owner) || tocsin_error_system(err, "cannot start a thread for savepoints");
}

static void announce_and_unlock(archive_t *self) {
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

static void release(archive_t *self) {
    pthread_mutex_lock(&self->lock);
    bool is_last = --self->holders == 0;
    pthread_mutex_unlock(&self->lock);
    if (!is_last)
        return;
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

// Periodic savepoints

static bool is_cancelled(void *archive) {
    archive_t *self = archive;
    pthread_mutex_lock(&self->lock);
    bool is_cut_short = self->is_closing && !self->has_finished;
    pthread_mutex_unlock(&self->lock);
    return is_cut_short;
}

// False once the archive is closing.
static bool doze(archive_t *self, int64_t wait) {
    int64_t until = time_add(clock_read(CLOCK_MONOTONIC), wait);
    struct timespec deadline = {.tv_sec = until / SECOND, .tv_nsec = until % SECOND * 1000};
    pthread_mutex_lock(&self->lock);
    while (!self->is_closing && pthread_cond_timedwait(&self->changed, &self->lock, &deadline) == 0)
        continue;
    bool goes_on = !self->is_closing;
    pthread_mutex_unlock(&self->lock);
    return goes_on;
}

static void *keep(void *archive) {
    archive_t *self = archive;
    prctl(PR_SET_NAME, "savepoints");
    while (doze(self, savepoint_series_tend(&self->series)))
        continue;
    if (!is_cancelled(self))
        savepoint_series_tend(&self->series);
    return NULL;
}

archive_t *archive_new(const plan_t *plan, store_t *store) {
    if (!store)
        return NULL;
    archive_t *self = memory_alloc(sizeof *self);
    *self = (archive_t){.plan = plan, .store = store, .holders = 1};
    pthread_mutex_init(&self->lock, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&self->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    if (!plan->checkpoint_keep)
        return self;
    savepoint_series_init(&self->series, plan, store);
    self->series.is_cancelled = is_cancelled;
    self->series.owner = self;
    tocsin_error_t err;
    self->has_keeper = start_thread(&self->keeper, keep, self, &err);
    if (!self->has_keeper)
        log_write(LOG_LEVEL_WARNING, NULL, "no periodic savepoints will be kept: %s", err.message);
    return self;
}

void archive_destroy(archive_t **self_p, bool has_finished) {
    archive_t *self = *self_p;
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->is_closing = true;
    self->has_finished = has_finished;
    pthread_cond_broadcast(&self->changed);
    while (self->readers)
        pthread_cond_wait(&self->changed, &self->lock);
    pthread_mutex_unlock(&self->lock);
    if (self->has_keeper)
        pthread_join(self->keeper, NULL);
    release(self);
    *self_p = NULL;
}

// Copies

static bool put(void *copy, text_t bytes, tocsin_error_t *err) {
    archive_copy_t *self = copy;
    archive_t *archive = self->archive;
    pthread_mutex_lock(&archive->lock);
    while (self->ready.size >= READY_LIMIT && !self->is_abandoned && !archive->is_closing)
        pthread_cond_wait(&archive->changed, &archive->lock);
    bool is_wanted = !self->is_abandoned && !archive->is_closing;
    if (is_wanted)
        buffer_append_text(&self->ready, bytes);
    pthread_mutex_unlock(&archive->lock);
    return is_wanted || tocsin_error_set(err, TOCSIN_ERROR_RUN, "the job stopped or was reloaded meanwhile");
}

static void end_reading(archive_copy_t *self) {
    pthread_mutex_lock(&self->archive->lock);
    self->is_over = true;
    self->archive->readers--;
    announce_and_unlock(self->archive);
}

static void *read_store(void *copy) {
    archive_copy_t *self = copy;
    prctl(PR_SET_NAME, "savepoint");
    savepoint_write(self->archive->store, self->archive->plan->name, put, self, &self->failure);
    end_reading(self);
    return NULL;
}

archive_copy_t *archive_copy_new(archive_t *archive, tocsin_error_t *err) {
    archive_copy_t *self = memory_zalloc(1, sizeof *self);
    self->archive = archive;
    pthread_mutex_lock(&archive->lock);
    archive->holders++;
    archive->readers++;
    pthread_mutex_unlock(&archive->lock);
    if (start_thread(&self->thread, read_store, self, err))
        return self;
    end_reading(self);
    release(archive);
    free(self);
    return NULL;
}

void archive_copy_destroy(archive_copy_t **self_p) {
    archive_copy_t *self = *self_p;
    if (!self)
        return;
    pthread_mutex_lock(&self->archive->lock);
    self->is_abandoned = true;
    announce_and_unlock(self->archive);
    pthread_join(self->thread, NULL);
    release(self->archive);
    buffer_free(&self->ready);
    free(self);
    *self_p = NULL;
}

bool archive_copy_take(archive_copy_t *self, buffer_t *bytes, tocsin_error_t *err) {
    buffer_t spare = *bytes;
    spare.size = 0;
    pthread_mutex_lock(&self->archive->lock);
    *bytes = self->ready;
    self->ready = spare;
    bool has_more = !self->is_over;
    if (!has_more)
        *err = self->failure;
    announce_and_unlock(self->archive);
    return has_more;
}
