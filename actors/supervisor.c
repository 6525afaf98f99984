#include "actors/supervisor.h"

#include "actors/holdups.h"
#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <stdlib.h>
#include <sys/eventfd.h>

// However short drain_timeout is, a sink's peer gets this long to take the last rows.
#define LEAST_PATIENCE SECOND
// For a final epoch that stands still though no sink holds it.
#define LONGEST_STANDSTILL (2 * MINUTE)

// Patience runs out in this many rounds. A round ends only when every worker has answered a roll call, so time in which
// the machine did not run one is not held against a sink.
enum { PATIENCE_ROUNDS = 4 };
// Output that waits for an epoch has already waited through a failover, so a partition's first epochs come sooner.
enum { HASTY_EPOCHS = 10, HASTE = 5 };

typedef enum {
    PHASE_RUNNING,
    PHASE_ENDING,   // The sources have ended, and the news is on its way to the sinks.
    PHASE_DRAINING, // Every operator has ended.
    PHASE_CLOSING,  // The last epoch is next.
    PHASE_LAST_EPOCH,
    PHASE_PUBLISHING, // Sinks publish what that epoch stored, and then one more records that they did.
    PHASE_DONE,
} phase_t;

typedef struct {
    supervisor_t *shared;
    const plan_t *plan;
    size_t count;
    unsigned *statuses; // Of each worker.
    holdups_t holdups;
    phase_t phase;
    int64_t now; // Times here are by the monotonic clock.

    uint64_t epoch;
    uint64_t epoch_ticket; // The last order for a checkpoint that came before it began.
    bool is_in_epoch;
    size_t snapshots_due;
    bool *owes_snapshot; // For each worker.
    int64_t next_epoch_at;

    // A job that takes only the backlog closes twice: the first marker brings every row to its sink, to be delivered.
    bool is_sweeping;
    int64_t drain_until;
    int64_t publish_until; // TIME_NEVER until the job is told to stop.
    uint64_t progress;
    int64_t progress_at;
    int64_t still_rounds; // Since then.
    int64_t roll_call_at; // TIME_NEVER while one is under way.
    size_t answers_due;
} watch_t;

static void fail(watch_t *self, const tocsin_error_t *failure) {
    if (failure->code != TOCSIN_OK && self->shared->actor.failure.code == TOCSIN_OK)
        self->shared->actor.failure = *failure;
    self->phase = PHASE_DONE;
}

static void tell_workers(watch_t *self, message_kind_t kind) {
    for (size_t i = 0; i < self->count; i++)
        actor_command(&self->shared->workers[i].actor, (message_t){.kind = kind, .epoch = self->epoch});
}

static size_t count_with(const watch_t *self, task_status_t status) {
    size_t count = 0;
    for (size_t i = 0; i < self->count; i++)
        count += (self->statuses[i] & status) != 0;
    return count;
}

static void note_progress(watch_t *self) {
    self->progress_at = self->now;
    self->still_rounds = 0;
}

// Epochs

static int64_t pause_before_epoch(const supervisor_t *shared) {
    bool is_hasty = shared->host->shard && atomic_load(&shared->epochs.count) < HASTY_EPOCHS;
    return shared->layout->plan->checkpoint_interval / (is_hasty ? HASTE : 1);
}

static void begin_epoch(watch_t *self) {
    self->epoch++;
    self->epoch_ticket = atomic_load(&self->shared->orders.given[ORDER_CHECKPOINT]);
    atomic_store(&self->shared->epochs.began_at, self->now);
    self->is_in_epoch = true;
    self->snapshots_due = self->count;
    self->next_epoch_at = time_add(self->now, pause_before_epoch(self->shared));
    for (size_t i = 0; i < self->count; i++)
        self->owes_snapshot[i] = true;
    holdups_begin_epoch(&self->holdups, self->now);
    note_progress(self);
    tell_workers(self, MESSAGE_BEGIN_EPOCH);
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
                self->owes_snapshot[i] = false;
                has_snapshot = true;
            } else if (message.kind == MESSAGE_BRAKE) {
                self->shared->orders.brakes_due--;
            } else if (message.kind == MESSAGE_STILL) {
                self->shared->standstill.answers_due--;
            } else if (message.kind == MESSAGE_PRESENT) {
                self->answers_due--;
            } else {
                fail(self, &actor->failure);
            }
        }
    }
    if (has_snapshot && self->snapshots_due == 0 && self->phase != PHASE_DONE)
        actor_command(&self->shared->writer.actor, (message_t){.kind = MESSAGE_WRITE_EPOCH, .epoch = self->epoch});
}

static void publish_commit(watch_t *self) {
    epoch_gauges_t *epochs = &self->shared->epochs;
    atomic_store(&epochs->duration, self->now - atomic_exchange(&epochs->began_at, 0));
    atomic_store(&epochs->committed_at, self->now);
    atomic_fetch_add(&epochs->count, 1);
    orders_obey(&self->shared->orders, ORDER_CHECKPOINT, self->epoch_ticket);
}

static void hear_writer(watch_t *self) {
    actor_t *actor = &self->shared->writer.actor;
    for (message_t message; actor_next_report(actor, &message);) {
        if (message.kind == MESSAGE_FAILED) {
            fail(self, &actor->failure);
            return;
        }
        self->is_in_epoch = false;
        publish_commit(self);
        holdups_end_epoch(&self->holdups, self->epoch, self->now);
        tell_workers(self, MESSAGE_COMMITTED);
        if (self->phase == PHASE_LAST_EPOCH) {
            self->phase = self->is_sweeping ? PHASE_DRAINING : PHASE_PUBLISHING;
            self->drain_until = time_add(self->now, self->plan->drain_timeout);
            self->is_sweeping = false;
        }
    }
}

// Begins an epoch if one is due, or else says when one will be.
static int64_t pace_epochs(watch_t *self) {
    if (self->is_in_epoch || !self->shared->host->store)
        return TIME_NEVER;
    if (self->now < self->next_epoch_at && !orders_are_waiting(&self->shared->orders, ORDER_CHECKPOINT) &&
        count_with(self, TASK_CROWDED) == 0)
        return self->next_epoch_at;
    begin_epoch(self);
    return TIME_NEVER;
}

static void name_awaited(const watch_t *self, buffer_t *out) {
    if (self->snapshots_due == 0) {
        buffer_append_string(out, self->plan->cluster ? "Kafka or the disk" : "the disk");
        return;
    }
    if (holdups_name_sinks(&self->holdups, HOLDS_INPUT | HOLDS_EPOCH, 0, out))
        return;
    for (size_t i = 0; i < self->count; i++)
        if (self->owes_snapshot[i])
            buffer_printf(out, "%sactor %s", out->size ? ", " : "", self->shared->layout->tasks[i].name);
}

// Warns of what has held the job up for too long, and says when to look again.
static int64_t watch_holdups(watch_t *self) {
    if (self->now >= holdups_epoch_warning_due(&self->holdups)) {
        buffer_t awaited = {0};
        name_awaited(self, &awaited);
        holdups_warn_of_epoch(&self->holdups, self->epoch, buffer_string(&awaited), self->now);
        buffer_free(&awaited);
    }
    return time_min(holdups_watch_sinks(&self->holdups, self->now), holdups_epoch_warning_due(&self->holdups));
}

// The end of a job

static void warn_undrained(const watch_t *self) {
    buffer_t sinks = {0};
    if (holdups_name_sinks(&self->holdups, HOLDS_END, 0, &sinks))
        log_write(LOG_LEVEL_WARNING, NULL, "the input has ended, but output is still undelivered after %s (%s); %s",
                  duration_label(self->plan->drain_timeout).text, buffer_string(&sinks),
                  self->shared->host->store ? "the next run will send it" : "with no checkpoint folder it is lost");
    buffer_free(&sinks);
}

static const char *cost_of_no_checkpoint(const watch_t *self) {
    return self->shared->host->store ? "the next run resumes from the last checkpoint that was completed"
                                     : "rows on their way to a sink may be lost";
}

static bool is_held_by_sink(const watch_t *self, unsigned traits) {
    buffer_t sinks = {0};
    bool is_held = holdups_name_sinks(&self->holdups, HOLDS_INPUT | HOLDS_EPOCH, traits, &sinks);
    buffer_free(&sinks);
    return is_held;
}

static void fail_stalled(watch_t *self, int64_t patience) {
    buffer_t awaited = {0};
    name_awaited(self, &awaited);
    tocsin_error_t err;
    tocsin_error_set(&err, TOCSIN_ERROR_RUN, "the final checkpoint made no progress for %s, waiting for %s; %s",
                     duration_label(patience).text, buffer_string(&awaited), cost_of_no_checkpoint(self));
    buffer_free(&awaited);
    fail(self, &err);
}

// Every worker has just had a turn.
static void judge_round(watch_t *self, int64_t patience) {
    uint64_t progress = (uint64_t)board_total(self->shared->host->board, 0, VITAL_OUT);
    for (size_t i = 0; i < self->count; i++)
        progress += atomic_load(&self->shared->workers[i].progress);
    bool awaits_reader = !atomic_load(&self->shared->is_stopping) && is_held_by_sink(self, OPERATOR_UNHURRIED);
    if (progress != self->progress || awaits_reader) {
        self->progress = progress;
        note_progress(self);
        return;
    }
    int64_t limit = is_held_by_sink(self, 0) ? patience : time_max(patience, LONGEST_STANDSTILL);
    if (++self->still_rounds >= PATIENCE_ROUNDS && self->now - self->progress_at >= limit)
        fail_stalled(self, limit);
}

// Fails the job if its epoch is stuck, or else says when to look again. A slow disk is not stuck.
static int64_t check_progress(watch_t *self) {
    if (self->snapshots_due == 0 || self->answers_due > 0)
        return TIME_NEVER;
    int64_t patience = time_max(self->plan->drain_timeout, LEAST_PATIENCE);
    if (self->roll_call_at == TIME_NEVER) {
        judge_round(self, patience);
        self->roll_call_at = time_add(self->now, patience / PATIENCE_ROUNDS);
    } else if (self->now >= self->roll_call_at) {
        tell_workers(self, MESSAGE_ROLL_CALL);
        self->answers_due = self->count;
        self->roll_call_at = TIME_NEVER;
    }
    return self->roll_call_at;
}

static void enter_closing(watch_t *self) {
    self->phase = PHASE_CLOSING;
    self->roll_call_at = self->now;
    note_progress(self);
}

static void hear_stops(watch_t *self) {
    unsigned stops = atomic_load(&self->shared->stops);
    // However many orders to stop there are, they never give up on the checkpoint.
    bool must_stop = stops > 0 || orders_are_waiting(&self->shared->orders, ORDER_STOP);
    if (must_stop && !atomic_exchange(&self->shared->is_stopping, true) && stops == 0)
        log_write(LOG_LEVEL_INFO, NULL, "stopping on request");
    if (stops > 1 && self->phase == PHASE_PUBLISHING) {
        self->phase = PHASE_DONE;
    } else if (stops > 1 && self->phase != PHASE_DONE) {
        tocsin_error_t err;
        tocsin_error_set(&err, TOCSIN_ERROR_RUN, "stopped without waiting for the final checkpoint; %s",
                         cost_of_no_checkpoint(self));
        fail(self, &err);
    } else if (must_stop && self->phase < PHASE_CLOSING) {
        tell_workers(self, MESSAGE_PAUSE);
        enter_closing(self);
    }
}

static void follow_ending(watch_t *self) {
    if (self->phase == PHASE_RUNNING && count_with(self, TASK_SOURCES_ENDED) == self->count) {
        self->is_sweeping = self->shared->host->takes_backlog_only;
        if (self->is_sweeping) {
            enter_closing(self);
            return;
        }
        tell_workers(self, MESSAGE_END_ATTENDANTS);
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
    } else if (self->now >= self->drain_until && count_with(self, TASK_AWAITS_READER) == 0) {
        warn_undrained(self);
        enter_closing(self);
    }
}

// What is not published in time is safe in the checkpoint, for the next run.
static void follow_publishing(watch_t *self) {
    if (self->publish_until == TIME_NEVER && atomic_load(&self->shared->is_stopping))
        self->publish_until = time_add(self->now, time_max(self->plan->drain_timeout, LEAST_PATIENCE));
    if (count_with(self, TASK_STAGED) > 0 && count_with(self, TASK_PUBLISHING) == 0)
        enter_closing(self);
    else if (count_with(self, TASK_STAGED) == 0 || self->now >= self->publish_until)
        self->phase = PHASE_DONE;
}

// Does what is due, and says when more will be.
static int64_t advance(watch_t *self) {
    follow_ending(self);
    if (self->phase == PHASE_PUBLISHING)
        follow_publishing(self);
    if (self->phase == PHASE_PUBLISHING)
        return self->publish_until;
    if (self->phase < PHASE_CLOSING) {
        bool has_deadline = self->phase == PHASE_DRAINING && self->now < self->drain_until;
        return time_min(pace_epochs(self), has_deadline ? self->drain_until : TIME_NEVER);
    }
    if (self->phase == PHASE_CLOSING && !self->is_in_epoch) {
        begin_epoch(self);
        self->phase = PHASE_LAST_EPOCH;
    }
    return self->phase == PHASE_DONE ? TIME_NEVER : check_progress(self);
}

static int64_t follow_standstill(watch_t *self) {
    supervisor_t *shared = self->shared;
    bool must_stop = atomic_load(&shared->stops) > 0 || orders_are_waiting(&shared->orders, ORDER_STOP);
    standstill_view_t view = {.holdups = &self->holdups,
                              .workers = shared->workers,
                              .worker_count = self->count,
                              .now = self->now,
                              .is_running = self->phase == PHASE_RUNNING && !must_stop,
                              .has_store = shared->host->store != NULL,
                              .is_in_epoch = self->is_in_epoch};
    int64_t wake_at = standstill_advance(&shared->standstill, &view);
    if (view.wants_epoch)
        begin_epoch(self);
    if (atomic_load(&shared->standstill.phase) == STANDSTILL_FINAL)
        self->phase = PHASE_DONE;
    return wake_at;
}

static int64_t take_turn(watch_t *self) {
    self->now = clock_read(CLOCK_MONOTONIC);
    hear_writer(self);
    hear_workers(self);
    int64_t look_at = follow_standstill(self);
    if (standstill_is_under_way(&self->shared->standstill))
        return look_at;
    hear_stops(self);
    int64_t wake_at = advance(self);
    supervisor_t *shared = self->shared;
    if (!atomic_load(&shared->is_stopping))
        wake_at = time_min(wake_at, orders_work_brakes(&shared->orders, shared->layout, shared->workers, self->now));
    return self->phase == PHASE_DONE ? TIME_NEVER : time_min(wake_at, watch_holdups(self));
}

// All are told before any is waited for, so that they close their operators side by side.
static void end_actors(watch_t *self) {
    actor_t *writer = &self->shared->writer.actor;
    tell_workers(self, MESSAGE_QUIT);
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
        .owes_snapshot = memory_zalloc(layout->task_count, sizeof(bool)),
        .phase = layout->task_count ? PHASE_RUNNING : PHASE_DONE,
        .epoch = shared->restored_epoch + (uint64_t)atomic_load(&shared->epochs.count),
        .publish_until = TIME_NEVER,
        .next_epoch_at = time_add(clock_read(CLOCK_MONOTONIC), pause_before_epoch(shared)),
    };
    holdups_init(&self.holdups, layout->plan, shared->host->board);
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
    holdups_free(&self.holdups);
    free(self.owes_snapshot);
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
