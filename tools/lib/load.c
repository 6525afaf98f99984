// Making a tocsin_job_t, and freeing it.
#include "runtime/memory.h"
#include "runtime/thread.h"
#include "tools/lib/call.h"
#include "tools/lib/embedded.h"
#include "tools/lib/reloader.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

static_assert((int)TOCSIN_LOG_DEBUG == LOG_LEVEL_DEBUG && (int)TOCSIN_LOG_ERROR == LOG_LEVEL_ERROR, "levels are cast");

typedef struct {
    tocsin_job_t *job;
    topology_origin_t origin;
    buffer_t findings;
} loading_t;

static void pass_to_callback(void *setup_p, log_level_t level, const char *node, const char *message) {
    const tocsin_setup_t *setup = setup_p;
    if (setup->log)
        setup->log(setup->log_context, (tocsin_log_level_t)level, node, message);
}

static tocsin_job_t *job_new(tocsin_setup_t *setup) {
    tocsin_job_t *self = memory_zalloc(1, sizeof *self);
    self->setup = setup = setup_hold(setup);
    extensions_inherit(&self->extensions, &setup->extensions);
    pthread_mutex_init(&self->own_log.lock, NULL);
    self->own_log.handler = pass_to_callback;
    self->own_log.handler_self = setup;
    self->own_log.lowest = setup->log ? (log_level_t)setup->lowest_level : LOG_LEVEL_INFO;
    self->log = setup->program ? log_current() : &self->own_log;
    self->ended = -1;
    pthread_mutex_init(&self->lock, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&self->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    return self;
}

static void job_free(tocsin_job_t *self) {
    topology_destroy(&self->topology);
    reload_desk_destroy(&self->desk);
    bell_close(&self->bell);
    if (self->ended >= 0)
        close(self->ended);
    buffer_free(&self->last_stats);
    arena_free(&self->reset_arena);
    extensions_free(&self->extensions);
    tocsin_setup_destroy(self->setup);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    pthread_mutex_destroy(&self->own_log.lock);
    free(self);
}

static bool open_descriptors(tocsin_job_t *self, tocsin_error_t *err) {
    self->ended = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (self->ended < 0 || !(self->desk = reload_desk_new()))
        return tocsin_error_system(err, "cannot make an eventfd");
    return bell_open(&self->bell, err);
}

// A reload finds the file even if the caller has moved to another folder. Links are followed afresh each time.
static const char *anchor(tocsin_job_t *self, const char *path) {
    char *here = path[0] == '/' || self->setup->program ? NULL : realpath(".", NULL);
    path = arena_printf(&self->extensions.arena, "%s%s%s", here ? here : "", here ? "/" : "", path);
    free(here);
    return path;
}

static void *load_topology(void *loading_p) {
    loading_t *loading = loading_p;
    loading->job->topology = reloader_load(loading->job, loading->origin, &loading->findings);
    return NULL;
}

// On a thread of its own, which has the right locale, and a whole stack however small the caller's is.
static tocsin_code_t load(tocsin_setup_t *setup, topology_origin_t origin, tocsin_job_t **job_p) {
    tocsin_job_t *self = job_new(setup);
    self->path = origin.path ? anchor(self, origin.path) : NULL;
    loading_t loading = {.job = self, .origin = origin};
    pthread_t thread;
    tocsin_error_t err;
    tocsin_code_t code = TOCSIN_OK;
    if (!open_descriptors(self, &err) || !embedded_start_thread(self, &thread, load_topology, &loading, &err))
        code = call_fail_with(&err);
    else if (pthread_join(thread, NULL) != 0 || !self->topology->plan)
        code = call_fail(TOCSIN_ERROR_USAGE, "%.*s", TEXT_ARGS(text_trim(buffer_text(&loading.findings))));
    buffer_free(&loading.findings);
    if (code == TOCSIN_OK)
        *job_p = self;
    else
        job_free(self);
    return code;
}

tocsin_code_t tocsin_load_file(tocsin_setup_t *setup, const char *path, tocsin_job_t **job) {
    if (job)
        *job = NULL;
    if (!path || !job)
        return call_fail_for_null(__func__);
    tocsin_code_t code = call_check_may_wait(__func__);
    return code != TOCSIN_OK ? code : load(setup, (topology_origin_t){.name = path, .path = path}, job);
}

tocsin_code_t tocsin_load_string(tocsin_setup_t *setup, const char *name, const char *text, const char *folder,
                                 tocsin_job_t **job) {
    if (job)
        *job = NULL;
    if (!name || !text || !job)
        return call_fail_for_null(__func__);
    tocsin_code_t code = call_check_may_wait(__func__);
    if (code != TOCSIN_OK)
        return code;
    struct stat status;
    if (folder && (stat(folder, &status) != 0 || !S_ISDIR(status.st_mode)))
        return call_fail(TOCSIN_ERROR_USAGE, "paths cannot start at '%s', which is not a folder", folder);
    return load(setup, (topology_origin_t){.name = name, .text = text_of(text), .folder = folder}, job);
}

tocsin_code_t tocsin_destroy(tocsin_job_t *job) {
    tocsin_code_t code = job ? call_check_may_wait(__func__) : TOCSIN_OK;
    if (!job || code != TOCSIN_OK)
        return code;
    if (job->has_keeper) {
        embedded_stop(job);
        pthread_join(job->keeper, NULL);
    }
    job_free(job);
    return TOCSIN_OK;
}
