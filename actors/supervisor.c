#include "actors/supervisor.h"

#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <stdlib.h>
#include <sys/eventfd.h>

// However short drain_timeout is, a busy machine gets this long to move a marker.
#define LEAST_PATIENCE SECOND

enum { PROGRESS_CHECKS = 4 };

typedef enum {
    PHASE_RUNNING,
    PHASE_ENDING,   // The sources have ended, and the news is on its way to the sinks.
    PHASE_DRAINING, // Every operator has ended.
    PHASE_CLOSING,  // The last epoch is next.
    PHASE_LAST_EPOCH,
    PHASE_DONE,
} phase_t;

typedef struct {
    supervisor_t *shared;
    const plan_t *plan;
    size_t count;
    unsigned *statuses; // Of each worker.
    phase_t phase;
    int64_t now; // Times here are by the monotonic clock.

    uint64_t epoch;
    bool is_in_epoch;
    size_t snapshots_due;
    int64_t next_epoch_at;

    int64_t drain_until;
    uint64_t progress;
    int64_t progress_at;
} watch_t;

static void fail(watch_t *self, const tocsin_error_t *failure) {
    if (failure->code != TOCSIN_OK && self->shared->actor.failure.code == TOCSIN_OK)
        self->shared->actor.failure = *failure;
    self->phase = PHASE_DONE;
}

static void tell_workers(watch_t *self, message_kind_t kind, bool only_sources) {
    for (size_t i = 0; i < self->count; i++)
        if (!only_sources || self->shared->layout->tasks[i].inputs.count == 0)
            actor_command(&self->shared->workers[i].actor, (message_t){.kind = kind, .epoch = self->epoch});
}

static size_t count_with(const watch_t *self, task_status_t status) {
    size_t count = 0;
    for (size_t i = 0; i < self->count; i++)
        count += (self->statuses[i] & status) != 0;
    return count;
}

// Epochs

static void begin_epoch(watch_t *self) {
    self->epoch++;
    self->is_in_epoch = true;
    self->snapshots_due = self->count;
    self->next_epoch_at = time_add(self->now, self->plan->checkpoint_interval);
    self->progress_at = self->now;
    tell_workers(self, MESSAGE_BEGIN_EPOCH, true);
}

static void hear_workers(watch_t *self) {
    bool has_snapshot = false;
    for (size_t i = 0; i < self->count; i++) {
        actor_t *actor = &self->shared->workers[i].actor;
        for (message_t message; actor_next_report(actor, &message);) {
            if (message.kind == MESSAGE_STATUS) {
                self->statuses[i] = message.status;
            } else if (message.kind == MESSAGE_SNAPSHOT) {
                self->snapshots_due--;
                has_snapshot = true;
            } else {
                fail(self, &actor->failure);
            }
        }
    }
    if (has_snapshot && self->snapshots_due == 0 && self->phase != PHASE_DONE)
        actor_command(&self->shared->writer.actor, (message_t){.kind = MESSAGE_WRITE_EPOCH, .epoch = self->epoch});
}

static void hear_writer(watch_t *self) {
    actor_t *actor = &self->shared->writer.actor;
    for (message_t message; actor_next_report(actor, &message);) {
        if (message.kind == MESSAGE_FAILED) {
            fail(self, &actor->failure);
            return;
        }
        self->is_in_epoch = false;
        tell_workers(self, MESSAGE_COMMITTED, false);
        if (self->phase == PHASE_LAST_EPOCH)
            self->phase = PHASE_DONE;
    }
}

// Begins an epoch if one is due, or else says when one will be.
static int64_t pace_epochs(watch_t *self) {
    if (self->is_in_epoch || !self->shared->host->store)
        return TIME_NEVER;
    if (self->now < self->next_epoch_at && count_with(self, TASK_CROWDED) == 0)
        return self->next_epoch_at;
    begin_epoch(self);
    return TIME_NEVER;
}

// The end of a job

// Lists the task's sinks: only those with undelivered rows, if any has some.
static void name_sinks(const watch_t *self, size_t index, buffer_t *out) {
    const layout_task_t *task = &self->shared->layout->tasks[index];
    size_t before = out->size;
    for (int64_t least = 1; least >= 0 && out->size == before; least--) {
        for (size_t i = 0; i < task->member_count; i++) {
            const plan_node_t *node = task->members[i].node;
            if (node->traits & OPERATOR_SINK && board_read_node(self->shared->host->board, node, VITAL_QUEUED) >= least)
                buffer_printf(out, "%s%s", out->size ? ", " : "", node->owner);
        }
    }
}

static void warn_undrained(const watch_t *self) {
    buffer_t sinks = {0};
    for (size_t i = 0; i < self->count; i++)
        if (!(self->statuses[i] & TASK_DRAINED))
            name_sinks(self, i, &sinks);
    log_write(LOG_LEVEL_WARNING, NULL, "the input has ended, but output is still undelivered after %s (%s); %s",
              duration_label(self->plan->drain_timeout).text, buffer_string(&sinks),
              self->shared->host->store ? "the next run will send it" : "with no checkpoint folder it is lost");
    buffer_free(&sinks);
}

static const char *cost_of_no_checkpoint(const watch_t *self) {
    return self->shared->host->store ? "the next run resumes from the last checkpoint that was completed"
                                     : "rows on their way to a sink may be lost";
}

static void fail_stalled(watch_t *self, int64_t patience) {
    buffer_t sinks = {0};
    for (size_t i = 0; i < self->count; i++)
        if (atomic_load(&self->shared->workers[i].is_stalled))
            name_sinks(self, i, &sinks);
    tocsin_error_t err;
    tocsin_error_set(&err, TOCSIN_ERROR_RUN, "the final checkpoint made no progress for %s%s%s; %s",
                     duration_label(patience).text, sinks.size ? ", waiting for " : "", buffer_string(&sinks),
                     cost_of_no_checkpoint(self));
    buffer_free(&sinks);
    fail(self, &err);
}

// Fails the job if its epoch is stuck, or else says when to look again. A slow disk is not stuck.
static int64_t check_progress(watch_t *self) {
    if (self->snapshots_due == 0)
        return TIME_NEVER;
    uint64_t progress = (uint64_t)board_total(self->shared->host->board, 0, VITAL_OUT);
    for (size_t i = 0; i < self->count; i++)
        progress += atomic_load(&self->shared->workers[i].progress);
    if (progress != self->progress) {
        self->progress = progress;
        self->progress_at = self->now;
    }
    int64_t patience = time_max(self->plan->drain_timeout, LEAST_PATIENCE);
    int64_t deadline = time_add(self->progress_at, patience);
    if (self->now >= deadline)
        fail_stalled(self, patience);
    return time_min(deadline, time_add(self->now, patience / PROGRESS_CHECKS));
}

static void enter_closing(watch_t *self) {
    self->phase = PHASE_CLOSING;
    self->progress_at = self->now;
}

static void hear_stops(watch_t *self) {
    unsigned stops = atomic_load(&self->shared->stops);
    if (stops > 1 && self->phase != PHASE_DONE) {
        tocsin_error_t err;
        tocsin_error_set(&err, TOCSIN_ERROR_RUN, "stopped without waiting for the final checkpoint; %s",
                         cost_of_no_checkpoint(self));
        fail(self, &err);
    } else if (stops > 0 && self->phase < PHASE_CLOSING) {
        tell_workers(self, MESSAGE_PAUSE, false);
        enter_closing(self);
    }
}

static void follow_ending(watch_t *self) {
    if (self->phase == PHASE_RUNNING && count_with(self, TASK_SOURCES_ENDED) == self->count) {
        tell_workers(self, MESSAGE_END_ATTENDANTS, false);
        self->phase = PHASE_ENDING;
    }
    if (self->phase == PHASE_ENDING && count_with(self, TASK_ENDED) == self->count) {
        self->drain_until = time_add(self->now, self->plan->drain_timeout);
        self->phase = PHASE_DRAINING;
    }
    if (self->phase != PHASE_DRAINING)
        return;
    if (count_with(self, TASK_DRAINED) == self->count) {
        enter_closing(self);
    } else if (self->now >= self->drain_until) {
        warn_undrained(self);
        enter_closing(self);
    }
}

// Does what is due, and says when more will be.
static int64_t take_turn(watch_t *self) {
    self->now = clock_read(CLOCK_MONOTONIC);
    hear_writer(self);
    hear_workers(self);
    hear_stops(self);
    follow_ending(self);
    if (self->phase < PHASE_CLOSING)
        return time_min(pace_epochs(self), self->phase == PHASE_DRAINING ? self->drain_until : TIME_NEVER);
    if (self->phase == PHASE_CLOSING && !self->is_in_epoch) {
        begin_epoch(self);
        self->phase = PHASE_LAST_EPOCH;
    }
    return self->phase == PHASE_DONE ? TIME_NEVER : check_progress(self);
}

// All are told before any is waited for, so that they close their operators side by side.
static void end_actors(watch_t *self) {
    actor_t *writer = &self->shared->writer.actor;
    tell_workers(self, MESSAGE_QUIT, false);
    actor_command(writer, (message_t){.kind = MESSAGE_QUIT});
    for (size_t i = 0; i < self->count; i++) {
        actor_join(&self->shared->workers[i].actor);
        fail(self, &self->shared->workers[i].actor.failure);
    }
    actor_join(writer);
    fail(self, &writer->failure);
}

static void run(void *owner) {
    supervisor_t *shared = owner;
    const layout_t *layout = shared->layout;
    watch_t self = {
        .shared = shared,
        .plan = layout->plan,
        .count = layout->task_count,
        .statuses = memory_zalloc(layout->task_count, sizeof(unsigned)),
        .phase = layout->task_count ? PHASE_RUNNING : PHASE_DONE,
        .epoch = shared->restored_epoch,
        .next_epoch_at = time_add(clock_read(CLOCK_MONOTONIC), layout->plan->checkpoint_interval),
    };
    for (size_t i = self.count; i-- > 0;)
        worker_start(&shared->workers[i]);
    writer_start(&shared->writer);

    for (int64_t wake_at = take_turn(&self); self.phase != PHASE_DONE; wake_at = take_turn(&self)) {
        struct pollfd watch;
        tocsin_error_t err;
        if (!bell_wait(&shared->actor.bell, &watch, 0, time_add(wake_at, -self.now), &err))
            fail(&self, &err);
    }

    end_actors(&self);
    free(self.statuses);
    atomic_store(&shared->has_ended, true);
    eventfd_write(shared->ended, 1);
}

void supervisor_start(supervisor_t *self) {
    actor_start(&self->actor, run, self);
}

void supervisor_stop(supervisor_t *self) {
    atomic_fetch_add(&self->stops, 1);
    bell_ring(&self->actor.bell);
}
