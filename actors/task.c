#include "actors/task.h"

#include "actors/inboxes.h"
#include "actors/outboxes.h"
#include "runtime/memory.h"

#include <assert.h>
#include <stdlib.h>

// Bytes of a snapshot for each turn: the longest that it keeps a record waiting.
enum { SNAPSHOT_SLICE = 16 * 1024 };

typedef enum { EPOCH_NONE, EPOCH_SAVING, EPOCH_SAVED, EPOCH_HANDED_OVER } epoch_phase_t;

struct task {
    chain_t *chain;
    inboxes_t *inboxes;
    outboxes_t *outboxes;
    uint64_t epoch;
    epoch_phase_t phase;
    uint64_t slices;
    bool has_inputs, never_ends;
};

task_t *task_new(const layout_t *layout, size_t index, const host_t *host, const conduit_t *conduits) {
    const layout_task_t *task = &layout->tasks[index];
    task_t *self = memory_zalloc(1, sizeof(*self));
    self->chain = chain_new(host);
    self->has_inputs = task->inputs.count > 0;
    self->never_ends = host->takes_backlog_only;
    for (size_t i = 0; i < task->member_count; i++)
        chain_add(self->chain, task->members[i].node, task->members[i].lane);
    self->inboxes = inboxes_new(layout, task, self->chain, conduits);
    self->outboxes = outboxes_new(layout, task, self->chain, conduits);
    return self;
}

void task_destroy(task_t **self_p) {
    task_t *self = *self_p;
    if (!self)
        return;
    chain_destroy(&self->chain);
    inboxes_destroy(&self->inboxes);
    outboxes_destroy(&self->outboxes);
    free(self);
    *self_p = NULL;
}

chain_t *task_chain(const task_t *self) {
    return self->chain;
}

void task_begin_epoch(task_t *self, uint64_t epoch) {
    if (chain_failure(self->chain))
        return;
    // A marker can overtake the news that the epoch before it was committed, which it implies.
    task_committed(self, self->epoch);
    assert(self->phase == EPOCH_NONE);
    self->epoch = epoch;
    self->phase = EPOCH_SAVING;
    chain_begin_snapshot(self->chain);
    outboxes_put_marker(self->outboxes, epoch);
}

void task_announce_epoch(task_t *self, uint64_t epoch) {
    if (!self->has_inputs)
        task_begin_epoch(self, epoch);
    else if (epoch > self->epoch) // The markers can overtake the news.
        chain_expect_marker(self->chain);
}

bool task_step(task_t *self, const struct pollfd *watches) {
    if (chain_failure(self->chain))
        return false;
    chain_dispatch(self->chain, watches);
    if (outboxes_are_blocked(self->outboxes))
        outboxes_flush(self->outboxes);
    bool has_input = inboxes_read(self->inboxes);
    uint64_t epoch = 0;
    bool is_aligned = inboxes_take_marker(self->inboxes, &epoch);
    if (is_aligned)
        task_begin_epoch(self, epoch);
    chain_flush(self->chain);
    outboxes_flush(self->outboxes);

    if (self->phase == EPOCH_SAVING) {
        self->slices++;
        if (!chain_continue_snapshot(self->chain, SNAPSHOT_SLICE))
            self->phase = EPOCH_SAVED;
    }
    bool has_chores = chain_tend(self->chain);
    return has_chores || is_aligned || self->phase == EPOCH_SAVING || (has_input && !chain_is_congested(self->chain));
}

bool task_take_snapshot(task_t *self, snapshot_t *snapshot) {
    if (self->phase != EPOCH_SAVED || chain_failure(self->chain) || !chain_take_snapshot(self->chain, snapshot))
        return false;
    self->phase = EPOCH_HANDED_OVER;
    return true;
}

void task_committed(task_t *self, uint64_t epoch) {
    if (self->phase == EPOCH_HANDED_OVER && epoch == self->epoch) {
        self->phase = EPOCH_NONE;
        chain_committed(self->chain);
    }
}

unsigned task_status(const task_t *self) {
    unsigned staging = chain_staging(self->chain);
    unsigned status =
        (staging & STAGING_STORED ? TASK_STAGED : 0) | (staging & STAGING_PUBLISHING ? TASK_PUBLISHING : 0);
    if (staging & STAGING_WANTS_EPOCH || chain_change_count(self->chain) >= TASK_CROWD)
        status |= TASK_CROWDED;
    if (chain_sources_have_ended(self->chain))
        status |= TASK_SOURCES_ENDED;
    if (chain_has_congested_sink(self->chain))
        status |= TASK_CONGESTED;
    if (self->never_ends && !chain_is_draining(self->chain))
        status |= TASK_DRAINED;
    if (!chain_has_ended(self->chain))
        return status;
    if (chain_awaits_reader(self->chain))
        status |= TASK_AWAITS_READER;
    return status | (chain_is_draining(self->chain) ? TASK_ENDED : TASK_ENDED | TASK_DRAINED);
}

bool task_is_blocked(const task_t *self) {
    return outboxes_are_blocked(self->outboxes);
}

uint64_t task_progress(const task_t *self) {
    return inboxes_progress(self->inboxes) + self->slices;
}
