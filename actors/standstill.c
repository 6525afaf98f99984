#include "actors/standstill.h"

#include "runtime/text/units.h"

#include <sys/eventfd.h>

// An ordinary epoch may be stuck behind a full sink, which takes rows once the job is frozen.
#define LONGEST_HELD_WARMING SECOND
// After a longer one, much may have changed meanwhile.
#define BRIEF_WARMING (25 * MILLISECOND)
#define LONGEST_DRAIN SECOND
// No alert is raised while the job is frozen, so a sink gets no longer than this, whatever drain_timeout says.
#define LEAST_PATIENCE SECOND
#define MOST_PATIENCE (10 * SECOND)
// For an epoch that no sink holds.
#define LONGEST_WAIT (2 * MINUTE)
#define LOOK MILLISECOND
#define SLOW_LOOK (100 * MILLISECOND)

enum { MOST_WARMINGS = 3 };

static void tell_workers(const standstill_view_t *view, message_kind_t kind) {
    for (size_t i = 0; i < view->worker_count; i++)
        actor_command(&view->workers[i].actor, (message_t){.kind = kind});
}

static int64_t enter(standstill_t *self, const standstill_view_t *view, standstill_phase_t phase) {
    self->phase_began_at = view->now;
    atomic_store(&self->phase, phase);
    if (phase == STANDSTILL_NONE || phase == STANDSTILL_REACHED)
        eventfd_write(self->news, 1);
    return view->now;
}

static int64_t ask_workers(standstill_t *self, const standstill_view_t *view, message_kind_t kind,
                           standstill_phase_t phase) {
    tell_workers(view, kind);
    self->answers_due += view->worker_count;
    return enter(self, view, phase);
}

static int64_t begin_epoch(standstill_t *self, standstill_view_t *view, standstill_phase_t phase) {
    view->wants_epoch = true;
    return enter(self, view, phase);
}

static int64_t give_up(standstill_t *self, const standstill_view_t *view) {
    tell_workers(view, MESSAGE_THAW);
    return enter(self, view, STANDSTILL_NONE);
}

// A sink that is to be closed, and either is delivering, or has rows that no snapshot can hold.
static const plan_node_t *find_busy_leaver(const standstill_t *self, const holdups_t *holdups, bool counts_queues) {
    for (size_t i = 0; i < holdups->plan->node_count; i++) {
        const plan_node_t *node = holdups->plan->nodes[i];
        if (self->stays[i] || !(node->traits & OPERATOR_SINK) || node->traits & OPERATOR_SPOOLS)
            continue;
        const vitals_t *vitals = board_vitals(holdups->board, node, 0);
        bool is_delivering = vitals_get(vitals, VITAL_QUEUED) > 0 && !vitals_get(vitals, VITAL_DISCONNECTED);
        if (atomic_load(&vitals->holds) & HOLDS_EPOCH || (counts_queues && is_delivering))
            return node;
    }
    return NULL;
}

static int64_t wait_or_give_up(standstill_t *self, const standstill_view_t *view, int64_t look) {
    int64_t patience = time_min(time_max(view->holdups->plan->drain_timeout, LEAST_PATIENCE), MOST_PATIENCE);
    int64_t waited = view->now - self->frozen_at;
    if (waited < patience)
        return view->now + look;
    buffer_t sinks = {0};
    bool is_held = holdups_name_sinks(view->holdups, HOLDS_INPUT | HOLDS_EPOCH, 0, &sinks);
    if (is_held)
        tocsin_error_set(&self->refusal, TOCSIN_ERROR_RUN,
                         "rows have waited %s to be written by %s; reload again once they are being taken",
                         duration_label(patience).text, buffer_string(&sinks));
    else
        tocsin_error_set(&self->refusal, TOCSIN_ERROR_RUN, "its checkpoint did not complete within %s",
                         duration_label(LONGEST_WAIT).text);
    buffer_free(&sinks);
    return is_held || waited >= LONGEST_WAIT ? give_up(self, view) : view->now + look;
}

static int64_t follow_frozen(standstill_t *self, standstill_view_t *view, standstill_phase_t phase) {
    if (view->is_in_epoch || self->answers_due > 0)
        return wait_or_give_up(self, view, SLOW_LOOK);
    if (phase == STANDSTILL_FREEZING)
        return begin_epoch(self, view, STANDSTILL_SWEEPING);
    if (phase == STANDSTILL_SWEEPING)
        return enter(self, view, STANDSTILL_DRAINING);
    if (phase == STANDSTILL_SEALING)
        return ask_workers(self, view, MESSAGE_PARK, STANDSTILL_PARKING);
    if (phase == STANDSTILL_PARKING)
        return enter(self, view, STANDSTILL_REACHED);
    if (find_busy_leaver(self, view->holdups, view->now < self->phase_began_at + LONGEST_DRAIN))
        return wait_or_give_up(self, view, LOOK);
    return begin_epoch(self, view, STANDSTILL_SEALING);
}

static bool is_held_by_sink(const standstill_view_t *view) {
    buffer_t sinks = {0};
    bool is_held = holdups_name_sinks(view->holdups, HOLDS_INPUT | HOLDS_EPOCH, 0, &sinks);
    buffer_free(&sinks);
    return is_held;
}

static int64_t follow_warming(standstill_t *self, standstill_view_t *view) {
    int64_t waited = view->now - self->phase_began_at;
    if (view->is_in_epoch && waited < LONGEST_WAIT && (waited < LONGEST_HELD_WARMING || !is_held_by_sink(view)))
        return view->now + SLOW_LOOK;
    bool wants_another = self->warmings == 0 || (waited > BRIEF_WARMING && self->warmings < MOST_WARMINGS);
    if (!view->is_in_epoch && view->has_store && wants_another) {
        self->warmings++;
        return begin_epoch(self, view, STANDSTILL_WARMING);
    }
    self->frozen_at = view->now;
    return ask_workers(self, view, MESSAGE_FREEZE, STANDSTILL_FREEZING);
}

int64_t standstill_advance(standstill_t *self, standstill_view_t *view) {
    standstill_phase_t phase = atomic_load(&self->phase);
    if (phase == STANDSTILL_NONE || phase == STANDSTILL_REACHED || phase == STANDSTILL_FINAL)
        return TIME_NEVER;
    if (phase == STANDSTILL_RELEASED)
        return give_up(self, view);
    if (!view->is_running) {
        tocsin_error_set(&self->refusal, TOCSIN_ERROR_RUN, "the job is ending");
        return give_up(self, view);
    }
    if (phase == STANDSTILL_WISHED) {
        self->warmings = 0;
        return enter(self, view, STANDSTILL_WARMING);
    }
    return phase == STANDSTILL_WARMING ? follow_warming(self, view) : follow_frozen(self, view, phase);
}
