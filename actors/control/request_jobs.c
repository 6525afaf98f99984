// The jobs that a request acts on. Those of a member come and go while it is under way.
#include "actors/control/request_parts.h"

#include "actors/control/lineup_parts.h"
#include "runtime/memory.h"

size_t request_job_count(const request_t *self) {
    return self->part_count;
}

const job_t *request_job(const request_t *self, size_t index) {
    return self->parts[index].job;
}

size_t request_partitions_in_all(request_t *self) {
    if (!self->lineup)
        return 0;
    return self->part_count ? self->parts[0].job->host.shard->count
                            : (size_t)self->lineup->keeper->view(self->lineup->keeper, &self->arena)->partitions;
}

void request_outlive_partitions(request_t *self) {
    self->outlives_partitions = true;
}

void request_follow_partitions(request_t *self, void (*changed)(request_t *request, void *shared), void *shared) {
    request_outlive_partitions(self);
    self->changed = self->lineup ? changed : NULL;
    self->changed_shared = shared;
}

void request_narrow(request_t *self, size_t index) {
    self->parts[0] = self->parts[index];
    self->part_count = 1;
}

void request_add_part(request_t *self, job_t *job) {
    self->parts = memory_resize(self->parts, self->part_count + 1, sizeof *self->parts);
    size_t at = self->part_count++;
    for (; at > 0 && self->parts[at - 1].job->host.shard->index > job->host.shard->index; at--)
        self->parts[at] = self->parts[at - 1];
    self->parts[at] = (part_t){.job = job};
}

void request_gain_job(request_t *self, job_t *job) {
    if (!self->changed || atomic_load(&self->answer.has_failed))
        return;
    request_add_part(self, job);
    for (size_t i = 0; i < self->round_count; i++)
        request_call_on(self, job, self->rounds[i]);
    self->changed(self, self->changed_shared);
}

// Its workers are gone, so none has any part in them. True if there were any.
static bool drop_visits(request_t *self, const job_t *job) {
    bool had_any = false;
    call_out_t **link = &self->visits;
    while (*link) {
        had_any |= (*link)->job == job;
        if ((*link)->job == job)
            *link = (*link)->next;
        else
            link = &(*link)->next;
    }
    self->visits_end = link;
    return had_any;
}

static bool drop_part(request_t *self, const job_t *job) {
    size_t count = self->part_count;
    self->part_count = 0;
    for (size_t i = 0; i < count; i++)
        if (self->parts[i].job != job)
            self->parts[self->part_count++] = self->parts[i];
    return self->part_count < count;
}

void request_lose_job(request_t *self, job_t *job) {
    bool was_visiting = drop_visits(self, job);
    if (!drop_part(self, job))
        return;
    // A job that ends in good order has stored all that it read.
    bool lacks_checkpoint =
        self->has_order && self->order == ORDER_CHECKPOINT && job->supervisor.actor.failure.code != TOCSIN_OK;
    if ((was_visiting || lacks_checkpoint) && !self->outlives_partitions)
        request_fail(self, TOCSIN_ERROR_RUN, "partition %zu left this member before it had answered; try again",
                     job->host.shard->index);
    if (self->changed && !atomic_load(&self->lineup->is_stopping))
        self->changed(self, self->changed_shared);
}
