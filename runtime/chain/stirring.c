#include "runtime/chain/stirring.h"

// A shorter chain gains nothing.
enum { LEAST_CONTEXTS = 16 };

void context_start_stirring(context_t *self) {
    self->is_stirred = true;
    seats_add(self->chain->stirred, self->place);
    self->chain->lying_changes -= self->lying_changes;
}

void chain_stir_all(chain_t *self) {
    for (size_t i = 0; i < self->context_count; i++)
        context_stir(self->contexts[i]);
}

static size_t count_changes(const context_t *self) {
    size_t count = 0;
    for (size_t i = 0; i < self->state_count; i++)
        count += state_change_count(self->states[i]);
    return count;
}

void context_let_lie(context_t *self) {
    chain_t *chain = self->chain;
    if (chain->context_count < LEAST_CONTEXTS || chain->has_chores || self->is_draining || self->fan ||
        self->watch.fd >= 0 || context_is(self, OPERATOR_SOURCE | OPERATOR_SINK | OPERATOR_OWN_TIME) ||
        (self->node->op->poll && self->wake_at != TIME_NEVER))
        return;
    self->is_stirred = false;
    self->watch_slot = SIZE_MAX;
    seats_remove(chain->stirred, self->place);
    chain->lying_changes += self->lying_changes = count_changes(self);
}

size_t chain_change_count(const chain_t *self) {
    size_t count = self->lying_changes;
    FOR_STIRRED (context, self)
        count += count_changes(context);
    return count;
}
