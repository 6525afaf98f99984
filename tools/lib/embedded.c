// Starting a job, ending it and waiting for it.
#include "tools/lib/embedded.h"

#include "runtime/thread.h"
#include "runtime/time/clock.h"
#include "tools/lib/call.h"

#include <errno.h>

static tocsin_code_t check_started(const tocsin_job_t *self, const char *function) {
    if (!self)
        return call_fail_for_null(function);
    return atomic_load(&self->is_started)
               ? TOCSIN_OK
               : call_fail(TOCSIN_ERROR_USAGE, "%s was given a job that has not been started", function);
}

tocsin_code_t embedded_check_waitable(const tocsin_job_t *self, const char *function) {
    tocsin_code_t code = call_check_may_wait(function);
    return code != TOCSIN_OK ? code : check_started(self, function);
}

int64_t embedded_deadline(int timeout_ms) {
    return timeout_ms < 0 ? TIME_NEVER : clock_read(CLOCK_MONOTONIC) + timeout_ms * MILLISECOND;
}

bool embedded_await(tocsin_job_t *self, int64_t deadline) {
    if (deadline == TIME_NEVER)
        return pthread_cond_wait(&self->changed, &self->lock) == 0;
    struct timespec until = {deadline / SECOND, deadline % SECOND * 1000};
    return pthread_cond_timedwait(&self->changed, &self->lock, &until) != ETIMEDOUT;
}

void embedded_announce(tocsin_job_t *self) {
    pthread_mutex_lock(&self->lock);
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

bool embedded_start_thread(tocsin_job_t *self, pthread_t *thread, void *(*run)(void *owner), void *owner,
                           tocsin_error_t *err) {
    log_t *before = log_use(self->log);
    bool ok = thread_start(thread, run, owner) || tocsin_error_system(err, "cannot start a thread (see ulimit -u)");
    log_use(before);
    return ok;
}

tocsin_code_t tocsin_reset_state(tocsin_job_t *job, const char *node) {
    if (!job || !node)
        return call_fail_for_null(__func__);
    pthread_mutex_lock(&job->lock);
    const char **names = arena_grow(&job->reset_arena, (void *)job->reset.items, job->reset.count, sizeof *names);
    names[job->reset.count++] = arena_string(&job->reset_arena, text_of(node));
    job->reset.items = names;
    pthread_mutex_unlock(&job->lock);
    return TOCSIN_OK;
}

strings_t embedded_take_reset(tocsin_job_t *self, arena_t *arena) {
    pthread_mutex_lock(&self->lock);
    size_t count = self->reset.count;
    const char **names = ARENA_NEW(arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        names[i] = arena_string(arena, text_of(self->reset.items[i]));
    arena_free(&self->reset_arena);
    self->reset_arena = (arena_t){0};
    self->reset = (strings_t){0};
    pthread_mutex_unlock(&self->lock);
    return (strings_t){names, count};
}

tocsin_code_t tocsin_start(tocsin_job_t *job) {
    tocsin_code_t code = job ? call_check_may_wait(__func__) : call_fail_for_null(__func__);
    if (!job || code != TOCSIN_OK)
        return code;
    if (atomic_exchange(&job->is_started, true))
        return call_fail(TOCSIN_ERROR_USAGE, "the job has been started already; to run it again, load it again");
    job->has_keeper = embedded_start_thread(job, &job->keeper, keeper_run, job, &job->failure);
    if (!job->has_keeper)
        keeper_finish(job);
    pthread_mutex_lock(&job->lock);
    while (!job->has_run && !atomic_load(&job->has_ended))
        embedded_await(job, TIME_NEVER);
    bool has_run = job->has_run;
    pthread_mutex_unlock(&job->lock);
    return has_run ? TOCSIN_OK : call_fail_with(&job->failure);
}

void embedded_stop(tocsin_job_t *self) {
    atomic_compare_exchange_strong(&self->stop, &(int){STOP_NOT}, STOP_IN_ORDER);
    bell_ring(&self->bell);
}

tocsin_code_t tocsin_stop(tocsin_job_t *job) {
    tocsin_code_t code = check_started(job, __func__);
    if (code == TOCSIN_OK)
        embedded_stop(job);
    return code;
}

tocsin_code_t tocsin_abort(tocsin_job_t *job) {
    tocsin_code_t code = check_started(job, __func__);
    if (code != TOCSIN_OK)
        return code;
    atomic_store(&job->stop, STOP_AT_ONCE);
    bell_ring(&job->bell);
    return TOCSIN_OK;
}

void embedded_ask_reload(tocsin_job_t *self) {
    atomic_store(&self->wants_reload, true);
    bell_ring(&self->bell);
}

tocsin_code_t tocsin_wait(tocsin_job_t *job, int timeout_ms) {
    tocsin_code_t code = embedded_check_waitable(job, __func__);
    if (code != TOCSIN_OK)
        return code;
    int64_t deadline = embedded_deadline(timeout_ms);
    pthread_mutex_lock(&job->lock);
    while (!atomic_load(&job->has_ended) && embedded_await(job, deadline))
        continue;
    pthread_mutex_unlock(&job->lock);
    if (!atomic_load(&job->has_ended))
        return call_fail(TOCSIN_ERROR_TIMEOUT, "the job is still running");
    return job->failure.code == TOCSIN_OK ? TOCSIN_OK : call_fail_with(&job->failure);
}

int tocsin_descriptor(const tocsin_job_t *job) {
    return job ? job->ended : -1;
}
