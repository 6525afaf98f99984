// An operator's second state, whose deadlines are on the wall clock.
#include "runtime/chain/instance.h"

#include "runtime/memory.h"

#include <assert.h>

static void fail_and_fall_silent(void *object, const tocsin_error_t *failure) {
    context_t *self = object;
    context_fail_with(self, failure);
    self->target_count = self->outlets.count = self->timekeepers.count = self->reject_receivers.count = 0;
    self->fan = NULL;
}

state_t *context_alarms(context_t *self) {
    assert(self->state_count == 1);
    const host_t *host = self->chain->host;
    state_t *state = state_new_ledger(self->node->name, host->store != NULL);
    if (host->budget && (host->store || !budget_is_default(host->budget)))
        state_set_budget(state, host->budget, self->lane);
    state_on_failure(state, fail_and_fall_silent, self);
    chain_t *chain = self->chain;
    chain->states = memory_resize(chain->states, chain->state_count + 1, sizeof state);
    chain->states[chain->state_count++] = state;
    return self->states[self->state_count++] = state;
}

static void settle(state_t *state) {
    if (*state_unsettled(state))
        state_settle(state);
}

void context_settle_alarms(context_t *self) {
    settle(self->states[1]);
}

static void fire_next(context_t *self, state_t *state) {
    state_fire_next(state);
    settle(self->state);
    context_settle_alarms(self);
}

void context_ring_alarms(context_t *self, int64_t now, size_t most) {
    state_t *alarms = self->states[1];
    for (; most > 0 && *state_next_deadline(alarms) <= now && !chain_failure(self->chain); most--) {
        fire_next(self, alarms);
        while (*self->next_deadline <= self->watermark)
            fire_next(self, self->state);
    }
}
