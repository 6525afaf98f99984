#include "tools/lib/errand.h"

#include "actors/control/serving.h"
#include "actors/control/stats.h"
#include "runtime/memory.h"
#include "tools/lib/embedded.h"

#include <stdlib.h>

// Checkpoints that have timed out stay until they are taken. The stats never wait, so they are never refused.
enum { MOST_ERRANDS = 64 };

static void destroy(errand_t *self) {
    buffer_free(&self->arguments);
    buffer_free(&self->result);
    free(self);
}

static bool fail_as_ended(const tocsin_job_t *job, tocsin_error_t *err) {
    if (job->failure.code == TOCSIN_OK)
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "the job has ended");
    return tocsin_error_set(err, TOCSIN_ERROR_RUN, "the job has failed: %s", job->failure.message);
}

static bool bring(errand_t *self, tocsin_job_t *job, tocsin_error_t *err) {
    if (atomic_load(&job->has_ended))
        return fail_as_ended(job, err);
    if (self->name && job->errand_count >= MOST_ERRANDS)
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "the job is serving %d calls already", MOST_ERRANDS);
    self->next = job->arrivals;
    job->arrivals = self;
    job->errand_count++;
    bell_ring(&job->bell);
    return true;
}

bool errand_run(tocsin_job_t *job, errand_t wish, int64_t deadline, buffer_t *result, tocsin_error_t *err) {
    errand_t *self = memory_alloc(sizeof *self);
    *self = wish;
    pthread_mutex_lock(&job->lock);
    self->is_done = !bring(self, job, &self->failure);
    while (!self->is_done && embedded_await(job, deadline))
        continue;
    bool is_abandoned = self->is_abandoned = !self->is_done;
    pthread_mutex_unlock(&job->lock);
    if (is_abandoned)
        return tocsin_error_set(err, TOCSIN_ERROR_TIMEOUT, "the %s is not done yet", wish.name);
    *err = self->failure;
    if (err->code == TOCSIN_OK) {
        *result = self->result;
        self->result = (buffer_t){0};
    }
    destroy(self);
    return err->code == TOCSIN_OK;
}

// The keeper's side

void errand_write_stats(const job_t *running, buffer_t *out) {
    arena_t arena = {0};
    stats_t *stats = stats_take(running, &arena);
    stats->has_ended = job_has_ended(running);
    stats_write_json(stats, NULL, out);
    arena_free(&arena);
}

static void take_arrivals(errand_t **list, tocsin_job_t *job) {
    while (*list)
        list = &(*list)->next;
    pthread_mutex_lock(&job->lock);
    *list = job->arrivals;
    job->arrivals = NULL;
    pthread_mutex_unlock(&job->lock);
}

static void finish(errand_t **link, tocsin_job_t *job) {
    errand_t *self = *link;
    *link = self->next;
    request_destroy(&self->request);
    pthread_mutex_lock(&job->lock);
    job->errand_count--;
    self->is_done = true;
    if (self->is_abandoned)
        destroy(self);
    pthread_cond_broadcast(&job->changed);
    pthread_mutex_unlock(&job->lock);
}

// True once it is over.
static bool advance(errand_t *self, tocsin_job_t *job, job_t *running) {
    if (!self->name) {
        errand_write_stats(running, &self->result);
        return true;
    }
    if (!self->request) {
        protocol_call_t call = {.name = text_of(self->name), .arguments = buffer_text(&self->arguments)};
        self->request = request_new(running, &job->bell, &call);
    }
    bool is_over = request_advance(self->request);
    answer_t *answer = request_answer(self->request);
    atomic_store(&answer->is_awaited, true);
    buffer_t items = {0};
    request_take_items(self->request, &items);
    for (unpacker_t in = {.rest = buffer_text(&items)}; in.rest.size && !in.failed;)
        self->take(self, unpack_bytes(&in));
    buffer_free(&items);
    if (atomic_load(&answer->has_failed))
        self->failure = answer->failure;
    return is_over;
}

int64_t errands_serve(errand_t **list, tocsin_job_t *job, job_t *running) {
    take_arrivals(list, job);
    for (errand_t **link = list; *link;) {
        if (advance(*link, job, running))
            finish(link, job);
        else
            link = &(*link)->next;
    }
    // Only a look finds an actor that is stuck.
    return *list ? clock_read(CLOCK_MONOTONIC) + PROTOCOL_HEARTBEAT : TIME_NEVER;
}

void errands_move(errand_t *list, job_t *running) {
    for (errand_t *self = list; self; self = self->next)
        if (self->request && !request_move(self->request, running)) {
            request_destroy(&self->request);
            self->result.size = 0;
            self->failure.code = TOCSIN_OK;
        }
}

void errands_end(errand_t **list, tocsin_job_t *job) {
    take_arrivals(list, job);
    while (*list) {
        fail_as_ended(job, &(*list)->failure);
        finish(list, job);
    }
}
