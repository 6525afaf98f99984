#include "actors/control/lineup_parts.h"

#include "actors/job_parts.h"
#include "runtime/memory.h"

#include <stdlib.h>

static stats_t *take_blank(const lineup_t *self, arena_t *arena) {
    return stats_take_blank(self->layout, self->board, self->control ? control_actor(self->control) : NULL, arena);
}

lineup_t *lineup_new(const plan_t *plan, const job_options_t *options, lineup_keeper_t *keeper) {
    lineup_t *self = memory_alloc(sizeof *self);
    *self = (lineup_t){.plan = plan,
                       .options = *options,
                       .keeper = keeper,
                       .started_at = clock_read(CLOCK_MONOTONIC),
                       .layout = layout_new(plan),
                       .board = board_new(plan),
                       .lock = PTHREAD_RWLOCK_INITIALIZER};
    self->departed = take_blank(self, &self->arena);
    if (options->has_control)
        self->control = control_new(NULL, self, plan->name);
    return self;
}

void lineup_start(lineup_t *self) {
    if (self->control)
        control_start(self->control);
}

void lineup_note_stopping(lineup_t *self) {
    atomic_store(&self->is_stopping, true);
}

void lineup_finish(lineup_t *self) {
    if (self->control)
        control_join(self->control);
}

void lineup_destroy(lineup_t **self_p, const tocsin_error_t *failure) {
    lineup_t *self = *self_p;
    if (!self)
        return;
    control_destroy(&self->control, failure);
    board_destroy(&self->board);
    layout_destroy(&self->layout);
    arena_free(&self->arena);
    pthread_rwlock_destroy(&self->lock);
    free(self->jobs);
    free(self);
    *self_p = NULL;
}

void lineup_prepare(lineup_t *self, job_options_t *options) {
    options->keeper = self->control ? &control_actor(self->control)->bell : NULL;
    options->starts_paused = &self->wants_pause;
}

// A pause or a resume may have come since it started.
static void catch_up(const lineup_t *self, job_t *job) {
    bool wants_pause = atomic_load(&self->wants_pause);
    if (wants_pause == atomic_load(&job->supervisor.orders.wants_pause))
        return;
    orders_give(&job->supervisor.orders, wants_pause ? ORDER_PAUSE : ORDER_RESUME);
    bell_ring(&job->supervisor.actor.bell);
}

void lineup_add(lineup_t *self, job_t *job) {
    pthread_rwlock_wrlock(&self->lock);
    self->jobs = memory_resize(self->jobs, self->job_count + 1, sizeof *self->jobs);
    size_t at = self->job_count++;
    for (; at > 0 && self->jobs[at - 1]->host.shard->index > job->host.shard->index; at--)
        self->jobs[at] = self->jobs[at - 1];
    self->jobs[at] = job;
    catch_up(self, job);
    if (self->control)
        control_note_change(self->control, job, true);
    pthread_rwlock_unlock(&self->lock);
}

void lineup_remove(lineup_t *self, job_t *job) {
    arena_t scratch = {0};
    const stats_t *last = stats_take(job, &scratch);
    pthread_rwlock_wrlock(&self->lock);
    size_t kept = 0;
    for (size_t i = 0; i < self->job_count; i++)
        if (self->jobs[i] != job)
            self->jobs[kept++] = self->jobs[i];
    self->job_count = kept;
    stats_add_counters(self->departed, last);
    if (self->control)
        control_note_change(self->control, job, false);
    pthread_rwlock_unlock(&self->lock);
    arena_free(&scratch);
}

stats_t *lineup_take_stats(lineup_t *self, arena_t *arena) {
    stats_t *total = take_blank(self, arena);
    total->cluster = self->keeper->view(self->keeper, arena);
    total->is_stopping = atomic_load(&self->is_stopping);
    total->is_paused = atomic_load(&self->wants_pause);
    pthread_rwlock_rdlock(&self->lock);
    stats_part_t *parts = ARENA_NEW(arena, stats_part_t, self->job_count + 1);
    size_t count = self->job_count;
    for (size_t i = 0; i < count; i++) {
        const job_t *job = self->jobs[i];
        parts[i] = (stats_part_t){stats_take(job, arena), job->host.shard->index, job->started_at - self->started_at};
    }
    stats_add_counters(total, self->departed);
    pthread_rwlock_unlock(&self->lock);
    total->uptime = clock_read(CLOCK_MONOTONIC) - self->started_at;
    stats_add_parts(total, parts, count, arena);
    return total;
}
