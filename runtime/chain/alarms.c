// An operator's second state, whose deadlines are on the wall clock.
#include "runtime/chain/instance.h"

void context_settle_alarms(context_t *self) {
    if (*state_unsettled(self->alarms))
        state_settle(self->alarms);
}

static void fire_next(context_t *self, state_t *state) {
    state_fire_next(state);
    if (*self->is_unsettled)
        context_settle_state(self);
    context_settle_alarms(self);
}

void context_ring_alarms(context_t *self, int64_t now, size_t most) {
    for (; most > 0 && *state_next_deadline(self->alarms) <= now && !chain_failure(self->chain); most--) {
        fire_next(self, self->alarms);
        while (*self->next_deadline <= self->watermark)
            fire_next(self, self->state);
    }
}
