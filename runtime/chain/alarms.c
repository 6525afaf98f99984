// An operator's second state, whose deadlines are on the wall clock.
#include "runtime/chain/instance.h"

#include <assert.h>

state_t *context_alarms(context_t *self) {
    assert(self->state_count == 1 && context_is(self, OPERATOR_HAS_TIMERS));
    return context_add_ledger(self);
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
