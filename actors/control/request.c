#include "actors/control/request_parts.h"

#include "actors/control/lineup_parts.h"
#include "runtime/memory.h"
#include "runtime/text/suggest.h"
#include "runtime/text/units.h"
#include "runtime/text/utf8.h"

#include <assert.h>
#include <stdlib.h>

// An actor must be seen stuck for this long, since it may be the whole process that was frozen.
#define STUCK_PATIENCE SECOND

enum { QUOTED_NAME_MAX = 200 };

arena_t *request_arena(request_t *self) {
    return &self->arena;
}

const plan_t *request_plan(const request_t *self) {
    return self->plan;
}

stats_t *request_take_stats(request_t *self) {
    return observed_take_stats((observed_t){self->lineup ? NULL : self->parts[0].job, self->lineup}, &self->arena);
}

bool request_is_durable(const request_t *self) {
    return self->lineup || self->plan->checkpoint_dir;
}

const void *request_owner(const request_t *self) {
    return self->options->request_owner;
}

void *request_desk(const request_t *self) {
    return self->options->request_desk;
}

answer_t *request_answer(request_t *self) {
    return &self->answer;
}

static bool fail_unknown(request_t *self, const char *what, const suggestion_t *suggestion) {
    return request_fail(self, TOCSIN_ERROR_USAGE, "job '%s' has no %s named '%.*s'%s", request_plan(self)->name, what,
                        TEXT_ARGS(utf8_prefix(suggestion->typed, QUOTED_NAME_MAX)),
                        suggestion->nearest ? arena_printf(&self->arena, "; did you mean '%s'?", suggestion->nearest)
                                            : "");
}

const plan_node_t *request_find_node(request_t *self, text_t name) {
    const plan_t *plan = request_plan(self);
    suggestion_t suggestion = {.typed = name};
    for (size_t i = 0; i < plan->node_count; i++) {
        const char *owner = plan->nodes[i]->owner;
        const plan_node_t *result = text_is(name, owner) ? plan_find_result(plan, owner) : NULL;
        if (result)
            return result;
        if (name.size <= QUOTED_NAME_MAX)
            suggestion_offer(&suggestion, owner);
    }
    fail_unknown(self, "node", &suggestion);
    return NULL;
}

void request_send(request_t *self, text_t item) {
    answer_add(&self->answer, item);
}

bool request_has_room(const request_t *self) {
    return atomic_load(&self->answer.size) < ANSWER_FULL;
}

void request_count_missed(request_t *self, int64_t count) {
    atomic_fetch_add(&self->answer.missed, count);
}

bool request_fail(request_t *self, tocsin_code_t code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    answer_fail(&self->answer, code, format, arguments);
    va_end(arguments);
    return false;
}

void request_then(request_t *self, void (*next)(request_t *request, void *shared), void *shared) {
    self->next = next;
    self->next_shared = shared;
    self->next_at = 0;
}

void request_after(request_t *self, int64_t delay, void (*next)(request_t *request, void *shared), void *shared) {
    request_then(self, next, shared);
    self->next_at = time_add(clock_read(CLOCK_MONOTONIC), delay);
}

void request_order(request_t *self, order_t order) {
    assert(!self->has_order);
    self->has_order = order != ORDER_CHECKPOINT || request_is_durable(self);
    self->order = order;
    self->is_order_given = false;
}

bool request_awaits_stop(const request_t *self) {
    return self->has_order && self->order == ORDER_STOP;
}

void request_outlive_plan(request_t *self) {
    self->outlives_plan = true;
}

bool request_move(request_t *self, job_t *job) {
    self->parts[0].job = job;
    self->plan = job->host.plan;
    self->options = &job->options;
    if (self->outlives_plan)
        return true;
    arena_free(&self->arena);
    self->arena = (arena_t){0};
    self->visits = NULL;
    self->next = NULL;
    self->has_order = false;
    return false;
}

static void free_visit(void *visit) {
    arena_free(&((visit_t *)visit)->arena);
}

size_t request_call_on(request_t *self, job_t *job, round_t round) {
    placement_t placement = job->layout->placements[round.node->index];
    for (size_t i = 0; i < placement.count; i++) {
        call_out_t *out = ARENA_NEW(&self->arena, call_out_t, 1);
        out->guest.visit = (visit_t){
            .shared = round.shared, .own = arena_zalloc(&self->arena, 1, round.visitor->own_size), .node = round.node};
        arena_defer(&self->arena, free_visit, &out->guest.visit);
        out->guest.visitor = round.visitor;
        out->guest.answer = &self->answer;
        out->guest.control_bell = self->bell;
        out->job = job;
        out->worker = &job->workers[placement.tasks[i]];
        *self->visits_end = out;
        self->visits_end = &out->next;
    }
    return placement.count;
}

size_t request_visit(request_t *self, const plan_node_t *node, const visitor_t *visitor, void *shared) {
    round_t round = {node, visitor, shared};
    if (self->changed) {
        self->rounds = arena_grow(&self->arena, self->rounds, self->round_count, sizeof round);
        self->rounds[self->round_count++] = round;
    }
    size_t count = 0;
    for (size_t i = 0; i < self->part_count; i++)
        count += request_call_on(self, self->parts[i].job, round);
    return count;
}

static const request_kind_t *find_kind(const request_kind_t *table, text_t name) {
    for (; table && table->name; table++)
        if (text_equal(name, text_of(table->name)))
            return table;
    return NULL;
}

static request_t *begin(request_t *self, bell_t *bell, const protocol_call_t *call) {
    self->bell = bell;
    self->visits_end = &self->visits;
    answer_init(&self->answer);
    const request_kind_t *kind = find_kind(requests_built_in, call->name);
    if (!kind && !(kind = find_kind(self->options->requests, call->name))) {
        fail_unknown(self, "request", &(suggestion_t){.typed = call->name});
        return self;
    }
    unpacker_t arguments = {.rest = {arena_string(&self->arena, call->arguments), call->arguments.size}};
    kind->handle(self, &arguments);
    if (arguments.failed)
        request_fail(self, TOCSIN_ERROR_USAGE, "the arguments of '%s' are malformed", kind->name);
    return self;
}

request_t *request_new(job_t *job, bell_t *bell, const protocol_call_t *call) {
    request_t *self = memory_alloc(sizeof *self);
    *self = (request_t){.plan = job->host.plan, .options = &job->options};
    request_add_part(self, job);
    return begin(self, bell, call);
}

request_t *request_new_of_member(lineup_t *lineup, bell_t *bell, const protocol_call_t *call) {
    request_t *self = memory_alloc(sizeof *self);
    *self = (request_t){.plan = lineup->plan, .options = &lineup->options, .lineup = lineup};
    for (size_t i = 0; i < lineup->job_count; i++)
        request_add_part(self, lineup->jobs[i]);
    return begin(self, bell, call);
}

void request_destroy(request_t **self_p) {
    request_t *self = *self_p;
    if (!self)
        return;
    arena_free(&self->arena);
    answer_close(&self->answer);
    free(self->parts);
    free(self);
    *self_p = NULL;
}

static bool has_failed(const request_t *self) {
    return atomic_load(&self->answer.has_failed);
}

// A stuck actor serves no visit, and the command would hang just when it is needed. Heartbeats bring the next look.
static bool check_for_stuck(request_t *self, call_out_t *out) {
    int64_t turn = bell_time_awake(&out->worker->actor.bell);
    if (turn < STATS_STUCK_AFTER || atomic_load(&out->guest.has_stayed) ||
        atomic_load(&out->guest.state) != GUEST_PRESENT) {
        out->seen_stuck_at = 0;
        return false;
    }
    int64_t now = clock_read(CLOCK_MONOTONIC);
    out->seen_stuck_at = out->seen_stuck_at ? out->seen_stuck_at : now;
    if (now - out->seen_stuck_at >= STUCK_PATIENCE)
        request_fail(self, TOCSIN_ERROR_RUN, "'%s' cannot answer, as its actor %s is stuck: one turn has taken %s",
                     out->guest.visit.node->owner, out->worker->actor.name, elapsed_label(turn).text);
    return true;
}

// True once the request need not wait for it. One that was turned out is waited for until the job's end is known.
static bool follow_visit(request_t *self, call_out_t *out) {
    bool is_stuck = check_for_stuck(self, out);
    if (!out->is_admitted) {
        // Once admitted, it would keep its session until that actor moved again.
        if (has_failed(self) || is_stuck)
            return has_failed(self);
        out->is_admitted = true;
        lobby_admit(&out->worker->lobby, &out->guest);
        bell_ring(&out->worker->actor.bell);
    }
    guest_state_t state = atomic_load(&out->guest.state);
    if (has_failed(self)) {
        if (state == GUEST_PRESENT)
            bell_ring(&out->worker->actor.bell);
        return state != GUEST_PRESENT;
    }
    if (state == GUEST_LEFT && out->guest.visitor->collect)
        out->guest.visitor->collect(self, &out->guest.visit);
    return state == GUEST_LEFT;
}

static bool follow_visits(request_t *self) {
    bool had_failed = has_failed(self);
    call_out_t **link = &self->visits;
    while (*link) {
        if (follow_visit(self, *link))
            *link = (*link)->next;
        else
            link = &(*link)->next;
    }
    self->visits_end = link;
    // Those that were passed before the failure have yet to hear of it.
    if (has_failed(self) && !had_failed)
        bell_ring(self->bell);
    return !self->visits;
}

static void give_order(request_t *self) {
    lineup_t *lineup = self->lineup;
    self->is_order_given = true;
    if (lineup && self->order == ORDER_STOP) {
        lineup->keeper->stop(lineup->keeper);
        return;
    }
    if (lineup && self->order != ORDER_CHECKPOINT)
        atomic_store(&lineup->wants_pause, self->order == ORDER_PAUSE);
    for (part_t *part = self->parts; part < self->parts + self->part_count; part++) {
        part->ticket = orders_give(&part->job->supervisor.orders, self->order);
        bell_ring(&part->job->supervisor.actor.bell);
    }
}

static bool follow_order(request_t *self) {
    if (!self->has_order || has_failed(self))
        return true;
    if (!self->is_order_given)
        give_order(self);
    self->has_order = self->order == ORDER_STOP;
    for (const part_t *part = self->parts; part < self->parts + self->part_count; part++)
        self->has_order |= !orders_are_obeyed(&part->job->supervisor.orders, self->order, part->ticket);
    return !self->has_order;
}

bool request_advance(request_t *self) {
    for (;;) {
        bool visits_are_over = follow_visits(self);
        if (!follow_order(self) || !visits_are_over)
            return false;
        void (*next)(request_t *, void *) = self->next;
        if (!next || has_failed(self))
            return has_failed(self) || !self->changed;
        if (clock_read(CLOCK_MONOTONIC) < self->next_at)
            return false;
        self->next = NULL;
        next(self, self->next_shared);
    }
}

int64_t request_due_at(const request_t *self) {
    bool waits_for_time = self->next && !self->visits && !self->has_order && !has_failed(self);
    return waits_for_time ? self->next_at : TIME_NEVER;
}

void request_take_items(request_t *self, buffer_t *items) {
    answer_take(&self->answer, items);
    if (items->size < ANSWER_FULL)
        return;
    for (const call_out_t *out = self->visits; out; out = out->next)
        bell_ring(&out->worker->actor.bell);
}
