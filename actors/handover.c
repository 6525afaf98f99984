#include "actors/handover.h"

#include "actors/job_parts.h"
#include "runtime/chain/succession.h"
#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/state/store_draft.h"
#include "runtime/state/stored.h"
#include "runtime/text/units.h"

#include <stdlib.h>
#include <sys/eventfd.h>

struct handover {
    job_t *old, *new;
    const plan_t *old_plan, *new_plan;
    strings_t reset;
    bool *stays;     // For each node of the old plan.
    bool *is_closed; // Likewise: to make way for a new one.
    store_t *stash;  // For a job with no store.
    bool is_committed;
    int64_t pause;
    buffer_t notes; // For the log, once they are true.
};

static size_t count_lanes(const job_t *job, const plan_node_t *node) {
    return job->layout->placements[node->index].count;
}

static context_t *context_of(const job_t *job, const plan_node_t *node, size_t lane) {
    return chain_context(task_chain(job->workers[job->layout->placements[node->index].tasks[lane]].task), node);
}

static void for_lanes(const job_t *job, const plan_node_t *node, void (*act)(context_t *context)) {
    for (size_t lane = 0; lane < count_lanes(job, node); lane++)
        act(context_of(job, node, lane));
}

static void wish(job_t *job, standstill_phase_t phase) {
    atomic_store(&job->supervisor.standstill.phase, phase);
    bell_ring(&job->supervisor.actor.bell);
}

// While the job runs

static bool is_same_folder(const char *left, const char *right) {
    if (!left || !right || strcmp(left, right) == 0)
        return !left == !right;
    char *real_left = realpath(left, NULL), *real_right = realpath(right, NULL);
    bool is_same = real_left && real_right && strcmp(real_left, real_right) == 0;
    free(real_left);
    free(real_right);
    return is_same;
}

static bool check_fixed_keys(const plan_t *old, const plan_t *new, tocsin_error_t *err) {
    if (strcmp(old->name, new->name) != 0)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                                "`name` has changed from '%s' to '%s', which takes a restart, not a reload", old->name,
                                new->name);
    return is_same_folder(old->checkpoint_dir, new->checkpoint_dir) ||
           tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                            "`dir` under [checkpoint] has changed from %s to %s, which takes a restart, not a reload",
                            old->checkpoint_dir ? old->checkpoint_dir : "none",
                            new->checkpoint_dir ? new->checkpoint_dir : "none");
}

static bool check_pushed_sources(const plan_t *old, const plan_t *new, tocsin_error_t *err) {
    for (size_t i = 0; i < old->node_count; i++) {
        const plan_node_t *node = old->nodes[i];
        const plan_node_t *heir = node->traits & OPERATOR_PUSHED ? plan_find_node(new, node->name) : node;
        if (!heir || (node->traits & ~heir->traits & OPERATOR_PUSHED))
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                                    "the program is pushing to '%s', so to remove it takes a restart, not a reload",
                                    node->owner);
    }
    return true;
}

// What the new plan is opened from.
static store_t *store_of(const handover_t *self) {
    return self->stash ? self->stash : self->old->host.store;
}

static bool check_state(handover_t *self, tocsin_error_t *err) {
    if (!self->old->host.store) {
        self->stash = store_draft_new(store_memory_new());
        if (!stored_adopt(self->stash, self->old_plan, (strings_t){0}, &(uint64_t){0}, err))
            return false;
    }
    return stored_check(store_of(self), self->new_plan, self->reset, err);
}

static bool is_reset(const handover_t *self, const plan_node_t *node) {
    for (size_t i = 0; i < self->reset.count; i++)
        if (strcmp(self->reset.items[i], node->owner) == 0)
            return true;
    return false;
}

// The node that takes over its state, or NULL.
static const plan_node_t *heir_of(const handover_t *self, const plan_node_t *node) {
    return is_reset(self, node) ? NULL : plan_find_node(self->new_plan, node->name);
}

static bool can_stay(const handover_t *self, const plan_node_t *node) {
    // With no store, state learns only as it opens whether it has a budget.
    if (self->stash && node->traits & OPERATOR_KEYED && self->old_plan->state_memory != self->new_plan->state_memory)
        return false;
    const plan_node_t *heir = heir_of(self, node);
    return heir && heir->op == node->op && node->identity && heir->identity &&
           strcmp(node->identity, heir->identity) == 0 && count_lanes(self->old, node) == count_lanes(self->new, heir);
}

handover_t *handover_begin(job_t *job, const plan_t *plan, const job_options_t *options, tocsin_error_t *err) {
    handover_t *self = memory_alloc(sizeof *self);
    const plan_t *old = job->host.plan;
    *self = (handover_t){.old = job,
                         .old_plan = old,
                         .new_plan = plan,
                         .reset = options->reset_state,
                         .stays = memory_zalloc(old->node_count, sizeof(bool)),
                         .is_closed = memory_zalloc(old->node_count, sizeof(bool))};
    if (!check_fixed_keys(old, plan, err) || !check_pushed_sources(old, plan, err) || !check_state(self, err) ||
        !(self->new = job_prepare(plan, options, err))) {
        handover_destroy(&self);
        return NULL;
    }
    for (size_t i = 0; i < old->node_count; i++)
        self->stays[i] = can_stay(self, old->nodes[i]);
    job->supervisor.standstill.stays = self->stays;
    wish(job, STANDSTILL_WISHED);
    return self;
}

int handover_descriptor(const handover_t *self) {
    return self->old->supervisor.standstill.news;
}

// False if the job has ended instead.
static bool await_news(const handover_t *self) {
    struct pollfd watches[] = {{.fd = handover_descriptor(self), .events = POLLIN},
                               {.fd = job_descriptor(self->old), .events = POLLIN}};
    while (!watches[1].revents && eventfd_read(watches[0].fd, &(eventfd_t){0}) != 0)
        poll(watches, COUNT_OF(watches), -1);
    return !watches[1].revents;
}

// At the standstill

static bool await_standstill(const handover_t *self, tocsin_error_t *err) {
    const standstill_t *standstill = &self->old->supervisor.standstill;
    if (!await_news(self))
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "the job has ended");
    if (atomic_load(&standstill->phase) == STANDSTILL_REACHED)
        return true;
    *err = standstill->refusal;
    return false;
}

// One that has ended is opened again and ends again, so that new consumers hear of it.
static void settle_who_stays(handover_t *self) {
    for (size_t i = 0; i < self->old_plan->node_count; i++) {
        const plan_node_t *node = self->old_plan->nodes[i];
        for (size_t lane = 0; lane < count_lanes(self->old, node); lane++)
            self->stays[i] &= !context_has_ended(context_of(self->old, node, lane));
        if (self->stays[i])
            board_share(self->new->host.board, heir_of(self, node), self->old->host.board, node);
    }
}

// Then its entries are read even if it stays: a rule's firings are resolved at a sink that it no longer feeds.
static bool has_new_will(const handover_t *self, const plan_node_t *node) {
    const plan_executor_t *executor = self->new_plan->executor;
    buffer_t before = {0}, after = {0};
    if (executor) {
        executor->write_will(self->old_plan, node, &before);
        executor->write_will(self->new_plan, heir_of(self, node), &after);
    }
    bool is_new = !text_equal(buffer_text(&before), buffer_text(&after));
    buffer_free(&before);
    buffer_free(&after);
    return is_new;
}

static bool fill_stash(handover_t *self, tocsin_error_t *err) {
    batch_t batch = {0};
    bool ok = true;
    for (size_t i = 0; i < self->old_plan->node_count; i++) {
        const plan_node_t *node = self->old_plan->nodes[i];
        bool is_wanted = !self->stays[i] || has_new_will(self, node);
        for (size_t lane = 0; ok && is_wanted && lane < count_lanes(self->old, node); lane++)
            ok = context_stash(context_of(self->old, node, lane), &batch) ||
                 tocsin_error_set(err, TOCSIN_ERROR_RUN, "the state of '%s' cannot be read", node->owner);
    }
    ok = ok && self->stash->write(self->stash, &batch, err);
    batch_free(&batch);
    return ok;
}

static bool is_vacancy(const handover_t *self, const plan_node_t *node) {
    const plan_node_t *former = plan_find_node(self->old_plan, node->name);
    return former && self->stays[former->index];
}

static bool is_in_the_way(const handover_t *self, const plan_node_t *former, const plan_node_t *node) {
    if (self->stays[former->index])
        return false;
    return (former->is_sole && strcmp(former->name, node->name) == 0) ||
           (former->address && node->address && strcmp(former->address, node->address) == 0);
}

static bool needs_room(const handover_t *self, const plan_node_t *node) {
    for (size_t i = 0; i < self->old_plan->node_count; i++)
        if (is_in_the_way(self, self->old_plan->nodes[i], node))
            return true;
    return false;
}

static void make_room(handover_t *self, const plan_node_t *node) {
    for (size_t i = 0; i < self->old_plan->node_count; i++) {
        const plan_node_t *former = self->old_plan->nodes[i];
        if (!is_in_the_way(self, former, node))
            continue;
        if (heir_of(self, former))
            for_lanes(self->old, former, context_hand_on);
        for (size_t task = 0; task < self->old->layout->task_count; task++)
            lobby_dismiss(&self->old->workers[task].lobby, former);
        for_lanes(self->old, former, context_close);
        self->is_closed[i] = true;
    }
}

// Those for which something must be closed come last, and sources last of those, so that a failure seldom costs a
// sender its connection.
static bool open_operators(handover_t *self, tocsin_error_t *err) {
    enum { BESIDE, SINK_INSTEAD, SOURCE_INSTEAD, PASSES };
    for (int pass = BESIDE; pass < PASSES; pass++) {
        for (size_t i = 0; i < self->new_plan->node_count; i++) {
            const plan_node_t *node = self->new_plan->nodes[i];
            int turn = !needs_room(self, node) ? BESIDE : node->traits & OPERATOR_SINK ? SINK_INSTEAD : SOURCE_INSTEAD;
            if (turn != pass || is_vacancy(self, node))
                continue;
            make_room(self, node);
            for (size_t lane = 0; lane < count_lanes(self->new, node); lane++)
                if (!context_open(context_of(self->new, node, lane), err))
                    return false;
        }
    }
    return true;
}

static bool open_plan(handover_t *self, tocsin_error_t *err) {
    if (self->stash && !fill_stash(self, err))
        return false;
    host_t *host = &self->new->host;
    host->store = self->old->host.store;
    host->budget = self->old->host.budget;
    budget_set_limit(host->budget, self->new_plan->state_memory);
    host->stash = self->stash;
    host->reset = self->reset;
    job_make_tasks(self->new);
    for (size_t i = 0; i < self->new->layout->task_count; i++)
        chain_wire(task_chain(self->new->workers[i].task));
    store_draft_begin(store_of(self));
    log_defer(&self->notes);
    bool ok = stored_adopt(store_of(self), self->new_plan, self->reset, &(uint64_t){0}, err);
    log_defer(NULL);
    ok = ok && open_operators(self, err);
    for (size_t i = 0; ok && i < self->new->layout->task_count; i++)
        ok = chain_read_bequests(task_chain(self->new->workers[i].task), store_of(self), err);
    ok = ok && (self->stash || store_draft_keep(host->store, err));
    store_draft_drop(store_of(self));
    host->stash = NULL;
    host->reset = (strings_t){0};
    return ok;
}

static void turn_back(handover_t *self) {
    job_destroy(&self->new);
    budget_set_limit(self->old->host.budget, self->old_plan->state_memory);
    self->old->host.stash = self->stash;
    for (size_t i = 0; i < self->old_plan->node_count; i++)
        if (self->is_closed[i])
            for_lanes(self->old, self->old_plan->nodes[i], context_reopen);
    self->old->host.stash = NULL;
    wish(self->old, STANDSTILL_RELEASED);
    await_news(self);
}

bool handover_open(handover_t *self, tocsin_error_t *err) {
    if (!await_standstill(self, err))
        return false;
    settle_who_stays(self);
    if (open_plan(self, err))
        return true;
    turn_back(self);
    return false;
}

// The swap

// The store tells of a queue that is in a table.
static void note_loss(handover_t *self, const plan_node_t *sink) {
    int64_t rows = board_read_node(self->old->host.board, sink, VITAL_QUEUED);
    log_defer(&self->notes);
    if (rows && !sink->cargo && !(sink->traits & OPERATOR_SPOOLS))
        log_write(LOG_LEVEL_WARNING, sink->owner, "its undelivered rows are lost: %s", count_label(rows).text);
    log_defer(NULL);
}

static void move_operators(handover_t *self) {
    for (size_t i = 0; i < self->old_plan->node_count; i++) {
        const plan_node_t *node = self->old_plan->nodes[i], *heir = heir_of(self, node);
        if (heir && self->stays[i]) {
            self->new->homes[heir->index] = self->old->homes[i] ? self->old->homes[i] : self->old_plan;
            for (size_t lane = 0; lane < count_lanes(self->old, node); lane++)
                context_graft(context_of(self->old, node, lane), context_of(self->new, heir, lane));
        } else if (heir) {
            for_lanes(self->old, node, context_hand_on);
        } else if (node->traits & OPERATOR_SINK) {
            note_loss(self, node);
        }
    }
}

// Orders that were given meanwhile are the new supervisor's to obey.
static void move_supervision(const supervisor_t *old, supervisor_t *new) {
    new->restored_epoch = old->restored_epoch;
    atomic_store(&new->epochs.count, atomic_load(&old->epochs.count));
    atomic_store(&new->epochs.committed_at, atomic_load(&old->epochs.committed_at));
    atomic_store(&new->epochs.duration, atomic_load(&old->epochs.duration));
    atomic_store(&new->writer.bytes, atomic_load(&old->writer.bytes));
    for (order_t order = 0; order < ORDER_KINDS; order++) {
        atomic_store(&new->orders.given[order], atomic_load(&old->orders.given[order]));
        atomic_store(&new->orders.obeyed[order], atomic_load(&old->orders.obeyed[order]));
    }
    atomic_store(&new->orders.wants_pause, atomic_load(&old->orders.wants_pause));
    atomic_store(&new->orders.is_paused, atomic_load(&old->orders.is_paused));
    new->orders.listener = old->orders.listener;
}

job_t *handover_commit(handover_t *self) {
    job_t *old = self->old, *new = self->new;
    wish(old, STANDSTILL_FINAL);
    actor_join(&old->supervisor.actor);
    if (old->control) {
        control_join(old->control);
        control_move(old->control, new);
    }
    archive_destroy(&old->archive, false);
    new->control = old->control;
    old->control = NULL;
    new->owns_state = true;
    old->owns_state = false;
    new->started_at = old->started_at;
    new->reloads = old->reloads + 1;
    move_supervision(&old->supervisor, &new->supervisor);
    board_carry(new->host.board, old->host.board, clock_read(CLOCK_REALTIME));
    move_operators(self);
    job_launch(new);
    self->is_committed = true;
    self->pause = clock_read(CLOCK_MONOTONIC) - old->supervisor.standstill.frozen_at;
    return new;
}

int64_t handover_pause(const handover_t *self) {
    return self->pause;
}

void handover_report(const handover_t *self, buffer_t *out) {
    log_write_deferred(&self->notes, out);
}

void handover_destroy(handover_t **self_p) {
    handover_t *self = *self_p;
    if (!self)
        return;
    job_destroy(self->is_committed ? &self->old : &self->new);
    store_destroy(&self->stash);
    buffer_free(&self->notes);
    free(self->stays);
    free(self->is_closed);
    free(self);
    *self_p = NULL;
}

void job_note_refused_reload(job_t *job) {
    atomic_store(&job->is_outdated, true);
}

bool job_needs_plan(const job_t *job, const plan_t *plan) {
    for (size_t i = 0; i < job->host.plan->node_count; i++)
        if (job->homes[i] == plan)
            return true;
    return job->host.plan == plan;
}
