// An operator instance's keyed state, from its opening to its close.
#include "runtime/chain/instance.h"

// The operator goes on for a moment as if entries were missing, and nobody may hear what it makes of that.
static void fail_and_fall_silent(void *object, const tocsin_error_t *failure) {
    context_t *self = object;
    context_fail_with(self, failure);
    self->target_count = self->outlets.count = self->timekeepers.count = self->reject_receivers.count = 0;
}

static state_t *enrol(context_t *self, state_t *state) {
    chain_t *chain = self->chain;
    const host_t *host = chain->host;
    if (host->budget && (host->store || !budget_is_default(host->budget)))
        state_set_budget(state, host->budget, self->lane);
    state_on_failure(state, fail_and_fall_silent, self);
    chain->states = arena_grow(&chain->arena, chain->states, chain->state_count, sizeof state);
    return chain->states[chain->state_count++] = state;
}

state_table_t *context_table(context_t *self, const state_class_t *kind, size_t entry_size, void *owner) {
    if (self->state)
        return state_add_table(self->state, kind, entry_size, owner);
    self->state = enrol(self, state_new(self->node->name, self->chain->host->store != NULL));
    self->next_deadline = state_next_deadline(self->state);
    self->is_unsettled = state_unsettled(self->state);
    return self->keys = state_add_table(self->state, kind, entry_size, owner);
}

bool context_restore_state(context_t *self, tocsin_error_t *err) {
    store_t *store = self->chain->host->store;
    return !store || state_restore(self->state, store, self->lane, err);
}

void context_settle_state(context_t *self) {
    state_settle(self->state);
}

void context_close_state(context_t *self) {
    state_destroy(&self->state);
}

bool chain_tend(chain_t *self) {
    bool has_more = false;
    for (size_t i = 0; i < self->state_count && !has_more; i++)
        has_more = state_tend(self->states[i]);
    return has_more;
}
