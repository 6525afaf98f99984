#include "actors/worker.h"

#include "actors/pinning.h"
#include "actors/timeslice.h"
#include "runtime/log.h"
#include "runtime/memory.h"

#include <stdlib.h>

typedef struct {
    worker_t *worker;
    chain_t *chain;
    struct pollfd *watches;
    unsigned status;     // As last reported.
    int turns_to_answer; // A roll call, counting the turn in which it came.
    bool is_frozen, is_parked;
    bool must_quit;
} loop_t;

static void brake(loop_t *self, message_t message) {
    chain_set_brake(self->chain, CHAIN_PAUSED, message.status != 0);
    actor_report(&self->worker->actor, message);
}

static void keep_still(loop_t *self, message_kind_t kind) {
    self->is_frozen = kind != MESSAGE_THAW;
    self->is_parked = kind == MESSAGE_PARK;
    chain_set_brake(self->chain, CHAIN_FROZEN, self->is_frozen);
    if (self->is_parked)
        chain_flush(self->chain);
    if (self->is_frozen && !chain_failure(self->chain))
        actor_report(&self->worker->actor, (message_t){.kind = MESSAGE_STILL});
    else
        self->is_parked = false;
}

// True if there were any.
static bool serve_commands(loop_t *self) {
    bool served = false;
    for (message_t message; actor_next_command(&self->worker->actor, &message); served = true) {
        if (message.kind == MESSAGE_BEGIN_EPOCH)
            task_announce_epoch(self->worker->task, message.epoch);
        else if (message.kind == MESSAGE_COMMITTED)
            task_committed(self->worker->task, message.epoch);
        else if (message.kind == MESSAGE_PAUSE)
            chain_stop(self->chain);
        else if (message.kind == MESSAGE_BRAKE)
            brake(self, message);
        else if (message.kind == MESSAGE_FREEZE || message.kind == MESSAGE_PARK || message.kind == MESSAGE_THAW)
            keep_still(self, message.kind);
        else if (message.kind == MESSAGE_END_ATTENDANTS)
            chain_end_attendants(self->chain);
        else if (message.kind == MESSAGE_ROLL_CALL)
            self->turns_to_answer = 2;
        else if (message.kind == MESSAGE_QUIT)
            self->must_quit = true;
    }
    return served;
}

static void report(loop_t *self) {
    worker_t *worker = self->worker;
    unsigned status = task_status(worker->task);
    if (status != self->status)
        actor_report(&worker->actor, (message_t){.kind = MESSAGE_STATUS, .status = status});
    self->status = status;
    if (task_take_snapshot(worker->task, &worker->snapshot))
        actor_report(&worker->actor, (message_t){.kind = MESSAGE_SNAPSHOT});
    atomic_store_explicit(&worker->progress, task_progress(worker->task), memory_order_relaxed);
    if (self->turns_to_answer == 1)
        actor_report(&worker->actor, (message_t){.kind = MESSAGE_PRESENT});
    if (self->turns_to_answer > 0)
        self->turns_to_answer--;
}

static void publish_gauges(loop_t *self) {
    chain_publish_gauges(self->chain);
    stopwatch_set(&self->worker->blocked, task_is_blocked(self->worker->task));
    stopwatch_set(&self->worker->congested, chain_has_congested_sink(self->chain));
}

static int64_t time_until(int64_t time) {
    if (time == TIME_NEVER)
        return TIME_NEVER;
    return time == TIME_MIN ? 0 : time_max(0, time_add(time, -clock_read(CLOCK_REALTIME)));
}

static void stay_parked(loop_t *self) {
    while (self->is_parked && !self->must_quit) {
        tocsin_error_t ignored; // There is nothing to do about it but look again.
        bell_wait(&self->worker->actor.bell, self->watches, 0, TIME_NEVER, &ignored);
        serve_commands(self);
    }
}

static bool await_work(loop_t *self, bool is_busy, tocsin_error_t *err) {
    actor_t *actor = &self->worker->actor;
    int64_t wake_at = is_busy ? TIME_MIN : chain_next_wake(self->chain);
    size_t count = chain_watches(self->chain, self->watches);
    int64_t spin = self->worker->spin ? time_min(self->worker->spin, time_until(wake_at)) : 0;
    return (spin > 0 && actor_spin(actor, self->watches, count, spin)) ||
           bell_wait(&actor->bell, self->watches, count, time_until(wake_at), err);
}

// Until it is told to quit, or fails.
static bool work(loop_t *self, tocsin_error_t *err) {
    for (const struct pollfd *ready = NULL;; ready = self->watches) {
        bool is_busy = task_step(self->worker->task, ready);
        publish_gauges(self);
        // A visit may emit rows, which must not follow a standstill's last marker.
        is_busy |= !self->is_frozen && lobby_serve(&self->worker->lobby, self->chain);
        is_busy |= serve_commands(self);
        stay_parked(self);
        if (self->is_parked)
            return true;
        // What the last commit released must go out too.
        if (self->must_quit && !chain_failure(self->chain))
            chain_flush(self->chain);
        if (chain_failure(self->chain)) {
            *err = *chain_failure(self->chain);
            return false;
        }
        if (self->must_quit)
            return true;
        report(self);
        if (!await_work(self, is_busy, err))
            return tocsin_error_wrap(err, "%s", self->worker->actor.name);
    }
}

static void run(void *owner) {
    worker_t *worker = owner;
    loop_t loop = {.worker = worker, .chain = task_chain(worker->task)};
    loop.watches = memory_zalloc(chain_watch_limit(loop.chain) + 1, sizeof(*loop.watches));
    bell_mark_turn(&worker->actor.bell, true);
    timeslice_shorten();
    tocsin_error_t err;
    if (worker->cpu != NOT_PINNED && !pinning_apply(worker->cpu, &err))
        log_write(LOG_LEVEL_WARNING, NULL, "actor %s is not pinned: %s", worker->actor.name, err.message);
    if (!work(&loop, &err)) {
        if (loop.must_quit)
            worker->actor.failure = err;
        else
            actor_fail(&worker->actor, &err);
    }
    free(loop.watches);
    lobby_close(&worker->lobby);
    if (!loop.is_parked)
        task_destroy(&worker->task);
}

void worker_start(worker_t *self) {
    actor_start(&self->actor, run, self);
}

void worker_close(worker_t *self) {
    snapshot_free(&self->snapshot);
    actor_close(&self->actor);
}
