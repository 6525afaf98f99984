#include "actors/job.h"

#include "actors/capacity.h"
#include "actors/fabric.h"
#include "actors/job_parts.h"
#include "actors/pinning.h"
#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/state/store_draft.h"
#include "runtime/state/stored.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void nudge(const host_t *host, const plan_node_t *node) {
    const job_t *self = (const job_t *)host;
    placement_t placement = self->layout->placements[node->index];
    for (size_t i = 0; i < placement.count; i++)
        bell_ring(&self->workers[placement.tasks[i]].actor.bell);
}

static bool open_store(job_t *self, const job_options_t *options, tocsin_error_t *err) {
    const plan_t *plan = self->host.plan;
    self->owns_state = !options->shard;
    self->host.budget = options->shard ? options->budget : budget_new(plan->state_memory);
    if (options->shard)
        self->host.store = options->store;
    else if (plan->checkpoint_dir)
        self->host.store = store_draft_new(store_open(plan->checkpoint_dir, plan->name, err));
    else
        return true;
    return self->host.store &&
           stored_adopt(self->host.store, plan, options->reset_state, &self->supervisor.restored_epoch, err);
}

static bool open_actors(job_t *self, tocsin_error_t *err) {
    supervisor_t *supervisor = &self->supervisor;
    size_t count = self->layout->task_count;
    supervisor->layout = self->layout;
    supervisor->host = &self->host;
    supervisor->workers = self->workers;
    supervisor->writer = (writer_t){.workers = self->workers, .worker_count = count};
    supervisor->ended = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    supervisor->standstill.news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (supervisor->ended < 0 || supervisor->standstill.news < 0)
        return tocsin_error_system(err, "cannot make the job's eventfd");
    bell_t *bell = &supervisor->actor.bell;
    bool ok = actor_open(&supervisor->actor, SUPERVISOR_NAME, NULL, err) &&
              actor_open(&supervisor->writer.actor, WRITER_NAME, bell, err);
    for (size_t i = 0; ok && i < count; i++) {
        self->workers[i].spin = self->host.plan->spin;
        self->workers[i].cpu = pinning_cpu(self->host.plan, i);
        ok = actor_open(&self->workers[i].actor, self->layout->tasks[i].name, bell, err);
    }
    return ok;
}

static bool open_pipes(job_t *self, tocsin_error_t *err) {
    for (size_t i = 0; i < self->layout->pipe_count; i++) {
        const layout_pipe_t *ends = &self->layout->pipes[i];
        wire_t *pipe = &self->pipes[self->pipe_count++];
        wire_init(pipe, &self->workers[ends->from].actor.bell, &self->workers[ends->to].actor.bell);
        self->conduits[i] = wire_conduit(pipe);
        if (!fabric_pair(&pipe->sender, &pipe->receiver))
            return tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot join two actors: %s", zmq_strerror(errno));
    }
    return true;
}

static bool start_hands(job_t *self, tocsin_error_t *err) {
    size_t count = hands_needed(self->host.plan);
    if (count && (self->hands = hands_start(count, err)))
        self->host.crew = hands_crew(self->hands);
    return !count || self->hands;
}

// Before the operators open, so that whoever sees any sign of the job can reach it.
static bool open_control(job_t *self) {
    if (self->options.has_control)
        self->control = control_new(self, NULL, self->host.plan->name);
    if (self->control)
        self->supervisor.orders.listener = &control_actor(self->control)->bell;
    return true;
}

void job_make_tasks(job_t *self) {
    for (size_t i = 0; i < self->layout->task_count; i++)
        self->workers[i].task = task_new(self->layout, i, &self->host, self->conduits);
}

static bool open_tasks(job_t *self, tocsin_error_t *err) {
    job_make_tasks(self);
    for (size_t i = 0; i < self->layout->task_count; i++)
        if (!chain_open(task_chain(self->workers[i].task), err))
            return false;
    return true;
}

static bool is_live(const plan_t *plan) {
    for (size_t i = 0; i < plan->node_count; i++) {
        unsigned traits = plan->nodes[i]->traits & (OPERATOR_SOURCE | OPERATOR_LIVE | OPERATOR_ATTENDANT);
        if (traits == (OPERATOR_SOURCE | OPERATOR_LIVE))
            return true;
    }
    return false;
}

job_t *job_prepare(const plan_t *plan, const job_options_t *options, tocsin_error_t *err) {
    job_t *self = memory_zalloc(1, sizeof(*self));
    self->host = (host_t){.plan = plan, .board = board_new(plan), .stops = &self->supervisor.stops, .nudge = nudge};
    self->host.takes_backlog_only = options && options->takes_backlog_only;
    self->options = options ? *options : (job_options_t){0};
    self->host.shard = self->options.shard;
    self->supervisor.orders.keeper = self->options.keeper;
    self->started_at = clock_read(CLOCK_MONOTONIC);
    self->layout = layout_new(plan);
    self->supervisor.ended = self->supervisor.standstill.news = -1;
    arena_t *arena = &self->layout->arena;
    self->workers = ARENA_NEW(arena, worker_t, self->layout->task_count);
    self->pipes = ARENA_NEW(arena, wire_t, self->layout->pipe_count);
    self->conduits = ARENA_NEW(arena, conduit_t, self->layout->pipe_count);
    self->homes = ARENA_NEW(arena, const plan_t *, plan->node_count);
    self->has_capacity = pinning_check(plan, err) && capacity_reserve(self->layout, err);
    if (!self->has_capacity || !open_actors(self, err) || !open_pipes(self, err) || !start_hands(self, err))
        job_destroy(&self);
    return self;
}

void job_launch(job_t *self) {
    for (size_t i = 0; i < self->layout->task_count; i++)
        if (self->layout->tasks[i].inputs.count == 0 && atomic_load(&self->supervisor.orders.is_paused))
            chain_set_brake(task_chain(self->workers[i].task), CHAIN_PAUSED, true);
    self->supervisor.writer.store = self->host.store;
    self->archive = archive_new(self->host.plan, self->host.store);
    supervisor_start(&self->supervisor);
    if (self->control)
        control_start(self->control);
}

job_t *job_start(const plan_t *plan, const job_options_t *options, tocsin_error_t *err) {
    job_t *self = job_prepare(plan, options, err);
    if (!self || !open_store(self, &self->options, err) || !open_control(self) || !open_tasks(self, err)) {
        job_destroy(&self);
        return NULL;
    }
    if (!self->host.store && is_live(plan))
        log_write(LOG_LEVEL_WARNING, NULL,
                  "state is in memory only, and a restart will lose it: set `dir` under [checkpoint] to keep it");
    if (self->options.starts_paused && atomic_load(self->options.starts_paused)) {
        atomic_store(&self->supervisor.orders.wants_pause, true);
        atomic_store(&self->supervisor.orders.is_paused, true);
    }
    job_launch(self);
    return self;
}

void job_stop(job_t *self) {
    supervisor_stop(&self->supervisor);
}

int job_descriptor(const job_t *self) {
    return self->supervisor.ended;
}

bool job_has_ended(const job_t *self) {
    return atomic_load(&self->supervisor.has_ended);
}

bool job_wait(job_t *self, tocsin_error_t *err) {
    while (!job_has_ended(self))
        poll(&(struct pollfd){.fd = self->supervisor.ended, .events = POLLIN}, 1, -1);
    const tocsin_error_t *failure = &self->supervisor.actor.failure;
    if (failure->code != TOCSIN_OK)
        *err = *failure;
    return failure->code == TOCSIN_OK;
}

const board_t *job_board(const job_t *self) {
    return self->host.board;
}

const host_t *job_host(const job_t *self) {
    return &self->host;
}

int64_t job_uptime(const job_t *self) {
    return clock_read(CLOCK_MONOTONIC) - self->started_at;
}

archive_t *job_archive(const job_t *self) {
    return self->archive;
}

// Only once every actor is gone, since a send to a closed socket would never return.
static void close_pipes(job_t *self) {
    for (size_t i = 0; i < self->pipe_count; i++) {
        wire_close(&self->pipes[i]);
        fabric_close(&self->pipes[i].sender);
        fabric_close(&self->pipes[i].receiver);
    }
}

void job_destroy(job_t **self_p) {
    job_t *self = *self_p;
    if (!self)
        return;
    // Twice, so that it waits for no sink.
    job_stop(self);
    job_stop(self);
    actor_join(&self->supervisor.actor);
    if (self->control)
        control_join(self->control);
    for (size_t i = 0; i < self->layout->task_count; i++) {
        task_destroy(&self->workers[i].task);
        worker_close(&self->workers[i]);
    }
    archive_destroy(&self->archive,
                    !atomic_load(&self->supervisor.is_stopping) && self->supervisor.actor.failure.code == TOCSIN_OK);
    hands_destroy(&self->hands);
    actor_close(&self->supervisor.writer.actor);
    actor_close(&self->supervisor.actor);
    if (self->supervisor.ended >= 0)
        close(self->supervisor.ended);
    if (self->supervisor.standstill.news >= 0)
        close(self->supervisor.standstill.news);
    close_pipes(self);
    if (self->has_capacity)
        capacity_release(self->layout);
    if (self->owns_state) {
        budget_destroy(&self->host.budget);
        store_destroy(&self->host.store);
    }
    control_destroy(&self->control, &self->supervisor.actor.failure);
    board_destroy(&self->host.board);
    layout_destroy(&self->layout);
    free(self);
    *self_p = NULL;
}
