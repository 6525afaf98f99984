#include "operators/lake/sink/shelf_thread.h"

#include "operators/lake/sink/shelving.h"
#include "runtime/memory.h"
#include "runtime/thread.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define FIRST_PAUSE (100 * MILLISECOND)
#define LONGEST_PAUSE (5 * SECOND)

struct shelf_thread {
    shelver_t shelver;
    bool replaces;
    pthread_t thread;
    int bell;

    pthread_mutex_t lock; // Over what follows.
    pthread_cond_t changed;
    segments_t queue;
    shelf_news_t news;
    bool must_end;
};

// False once the monotonic clock has passed `until`.
static bool await_change(shelf_thread_t *self, int64_t until) {
    struct timespec time = {until / SECOND, until % SECOND * 1000};
    return pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &time) == 0;
}

// It is called with the lock, and lets go of it meanwhile.
static bool work(shelf_thread_t *self, bool is_prepared) {
    // Rows from before an edit do not wait for the new folder, and a failure to publish says more.
    bool has_segment = self->queue.count > 0;
    segment_t segment = has_segment ? self->queue.items[0] : (segment_t){0};
    bool is_superseded = segment.replaces && self->queue.count > 1 && self->queue.items[1].replaces;
    pthread_mutex_unlock(&self->lock);
    tocsin_error_t err;
    bool ok = is_prepared || shelver_prepare(&self->shelver, self->replaces, &err);
    if (has_segment)
        ok = shelver_finish(&self->shelver, &segment, is_superseded, &err);
    pthread_mutex_lock(&self->lock);
    if (ok && has_segment) {
        segments_remove(&self->queue, 0);
        self->news.finished++;
    }
    if (!ok)
        self->news.failure = err;
    else if (!is_superseded)
        self->news.failure.code = TOCSIN_OK;
    eventfd_write(self->bell, 1);
    pthread_cond_broadcast(&self->changed);
    return ok;
}

static void *run(void *owner) {
    shelf_thread_t *self = owner;
    pthread_setname_np(pthread_self(), "lake-publisher");
    // So that waking it takes the processor from no actor.
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    bool is_prepared = false;
    int64_t pause = FIRST_PAUSE;
    pthread_mutex_lock(&self->lock);
    while (!self->must_end) {
        if (is_prepared && !self->queue.count) {
            pthread_cond_wait(&self->changed, &self->lock);
        } else if (work(self, is_prepared)) {
            is_prepared = true;
            pause = self->news.failure.code == TOCSIN_OK ? FIRST_PAUSE : pause;
        } else {
            int64_t until = clock_read(CLOCK_MONOTONIC) + pause;
            while (!self->must_end && await_change(self, until))
                continue;
            pause = time_min(pause * 2, LONGEST_PAUSE);
        }
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void release(shelf_thread_t *self) {
    delta_table_destroy(&self->shelver.table);
    companion_destroy(&self->shelver.companion);
    if (self->bell >= 0)
        close(self->bell);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self->queue.items);
    free(self);
}

shelf_thread_t *shelf_thread_new(const char *node, const lake_target_t *target, bool replaces, const char *spool,
                                 tocsin_error_t *err) {
    shelf_thread_t *self = memory_zalloc(1, sizeof *self);
    self->shelver = (shelver_t){node, spool, *target, .companion = companion_new(node, true)};
    self->shelver.table = target->is_delta ? delta_table_new(target->folder, self->shelver.companion) : NULL;
    self->replaces = replaces;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    self->bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (self->bell >= 0 && thread_start(&self->thread, run, self))
        return self;
    tocsin_error_system(err, "cannot start the thread that writes its files");
    release(self);
    return NULL;
}

int64_t shelf_thread_destroy(shelf_thread_t **self_p) {
    shelf_thread_t *self = *self_p;
    if (!self)
        return 0;
    pthread_mutex_lock(&self->lock);
    self->must_end = true;
    bool is_busy = self->queue.count > 0;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    if (is_busy)
        companion_cancel(self->shelver.companion);
    pthread_join(self->thread, NULL);
    int64_t rows = 0;
    for (size_t i = 0; i < self->queue.count; i++) {
        rows += self->queue.items[i].extent.rows;
        close(self->queue.items[i].descriptor);
    }
    release(self);
    *self_p = NULL;
    return rows;
}

void shelf_thread_give(shelf_thread_t *self, segment_t segment) {
    pthread_mutex_lock(&self->lock);
    segments_add(&self->queue, segment);
    pthread_mutex_unlock(&self->lock);
    pthread_cond_broadcast(&self->changed);
}

void shelf_thread_wait(shelf_thread_t *self, int64_t patience) {
    int64_t until = time_add(clock_read(CLOCK_MONOTONIC), patience);
    pthread_mutex_lock(&self->lock);
    while (self->queue.count && self->news.failure.code == TOCSIN_OK && await_change(self, until))
        continue;
    pthread_mutex_unlock(&self->lock);
}

int shelf_thread_descriptor(const shelf_thread_t *self) {
    return self->bell;
}

void shelf_thread_hear(shelf_thread_t *self, shelf_news_t *news) {
    eventfd_read(self->bell, &(eventfd_t){0});
    pthread_mutex_lock(&self->lock);
    *news = self->news;
    self->news.finished = 0;
    pthread_mutex_unlock(&self->lock);
}
