// The thread that starts an embedded job, carries out its reloads and its callers' errands, and closes it.
#include "tools/lib/embedded.h"

#include "runtime/memory.h"
#include "tools/lib/cluster/front.h"
#include "tools/lib/reloader.h"

#include <sys/eventfd.h>
#include <sys/prctl.h>

typedef struct {
    tocsin_job_t *job;
    reloader_t *reloader;
    errand_t *errands;
    int stops_passed_on;
} keeper_t;

static void pass_on_wishes(keeper_t *self) {
    for (; self->stops_passed_on < atomic_load(&self->job->stop); self->stops_passed_on++)
        job_stop(reloader_job(self->reloader));
    if (atomic_exchange(&self->job->wants_reload, false))
        reloader_ask(self->reloader);
}

static void work_on_reload(keeper_t *self) {
    if (reloader_work(self->reloader)) {
        errands_move(self->errands, reloader_job(self->reloader));
        // They came too late for the job that has been replaced.
        self->stops_passed_on = 0;
    }
}

static void keep(keeper_t *self) {
    program_t *program = self->job->setup->program;
    for (;;) {
        pass_on_wishes(self);
        job_t *running = reloader_job(self->reloader);
        int64_t wake_at = errands_serve(&self->errands, self->job, running);
        if (program)
            wake_at = time_min(wake_at, program->look(program));
        struct pollfd watches[3] = {{.fd = job_descriptor(running), .events = POLLIN},
                                    {.fd = reloader_descriptor(self->reloader), .events = POLLIN}};
        int64_t timeout = wake_at == TIME_NEVER ? TIME_NEVER : time_max(wake_at - clock_read(CLOCK_MONOTONIC), 0);
        tocsin_error_t ignored; // There is nothing to do about it but look again.
        bell_wait(&self->job->bell, watches, 2, timeout, &ignored);
        bool has_ended = job_has_ended(running);
        if (has_ended || watches[1].revents)
            work_on_reload(self);
        if (has_ended && running == reloader_job(self->reloader))
            return;
    }
}

static void close_job(keeper_t *self) {
    tocsin_job_t *job = self->job;
    job_t *running = reloader_job(self->reloader);
    bool has_failed = !job_wait(running, &job->failure);
    if (!job->setup->program) {
        // The program may not be waiting for it, and tocsin_destroy does not say how it ended.
        if (has_failed)
            log_write(LOG_LEVEL_ERROR, NULL, "the job has failed: %s", job->failure.message);
        errand_write_stats(running, &job->last_stats);
    }
    errands_serve(&self->errands, job, running);
    errands_end(&self->errands, job);
    reloader_destroy(&self->reloader);
}

void keeper_note_start(tocsin_job_t *job) {
    job->failure = (tocsin_error_t){0};
    pthread_mutex_lock(&job->lock);
    job->has_run = true;
    pthread_cond_broadcast(&job->changed);
    pthread_mutex_unlock(&job->lock);
}

void *keeper_run(void *job_p) {
    tocsin_job_t *job = job_p;
    prctl(PR_SET_NAME, "keeper");
    keeper_t self = {.job = job};
    if (job->topology->plan->cluster) {
        front_run(job);
    } else if ((self.reloader = reloader_start(job, &job->failure))) {
        keeper_note_start(job);
        keep(&self);
        close_job(&self);
    }
    keeper_finish(job);
    return NULL;
}

void keeper_finish(tocsin_job_t *job) {
    pthread_mutex_lock(&job->lock);
    atomic_store(&job->has_ended, true);
    eventfd_write(job->ended, 1);
    pthread_cond_broadcast(&job->changed);
    pthread_mutex_unlock(&job->lock);
    errands_end(&(errand_t *){NULL}, job);
}
