// An operator instance's keyed state, from its opening to its close.
#include "runtime/chain/fan.h"
#include "runtime/chain/stirring.h"

#include "runtime/memory.h"
#include "runtime/state/stored.h"
#include "runtime/state/transfer.h"

#include <assert.h>

// The operator goes on for a moment as if entries were missing, and nobody may hear what it makes of that.
static void fail_and_fall_silent(void *object, const tocsin_error_t *failure) {
    context_t *self = object;
    context_fail_with(self, failure);
    self->target_count = self->outlets.count = self->timekeepers.count = self->reject_receivers.count = 0;
    self->fan = NULL;
}

static void list_state(chain_t *chain, state_t *state) {
    chain->states = memory_resize(chain->states, chain->state_count + 1, sizeof state);
    chain->states[chain->state_count++] = state;
}

void context_move_states(context_t *self, chain_t *to) {
    chain_t *chain = self->chain;
    for (state_t **own = self->states; own < self->states + self->state_count; own++) {
        size_t at = 0;
        while (chain->states[at] != *own)
            at++;
        memmove(&chain->states[at], &chain->states[at + 1], (--chain->state_count - at) * sizeof *own);
        if (to)
            list_state(to, *own);
    }
}

static state_t *enrol(context_t *self, state_t *state) {
    const host_t *host = self->chain->host;
    if (host->budget && (host->store || !budget_is_default(host->budget)))
        state_set_budget(state, host->budget, self->lane);
    state_on_failure(state, fail_and_fall_silent, self);
    list_state(self->chain, state);
    assert(self->state_count < COUNT_OF(self->states));
    return self->states[self->state_count++] = state;
}

static state_t *add_apart(context_t *self, stored_kind_t kind) {
    return enrol(self, state_new_apart(self->node->name, (char)kind, self->chain->host->store != NULL));
}

state_t *context_alarms(context_t *self) {
    assert(self->state && !self->alarms && context_is(self, OPERATOR_HAS_TIMERS));
    return self->alarms = add_apart(self, STORED_ALARMS);
}

state_table_t *context_table(context_t *self, const state_class_t *kind, size_t entry_size, void *owner) {
    if (self->state)
        return state_add_table(self->state, kind, entry_size, owner);
    self->state = enrol(self, state_new(self->node->name, self->chain->host->store != NULL));
    self->next_deadline = state_next_deadline(self->state);
    self->is_unsettled = state_unsettled(self->state);
    self->keys = state_add_table(self->state, kind, entry_size, owner);
    if (self->node->max_keys && kind->evict)
        self->cap = key_cap_new(self, add_apart(self, STORED_LEDGER), kind, owner);
    return self->keys;
}

bool context_restore_state(context_t *self, tocsin_error_t *err) {
    store_t *store = self->chain->host->store, *stash = self->chain->host->stash;
    for (size_t i = 0; stash && i < self->state_count; i++)
        if (!state_import(self->states[i], stash, self->lane, err))
            return false;
    for (size_t i = 0; store && i < self->state_count; i++)
        if (!state_restore(self->states[i], store, self->lane, err))
            return false;
    if (self->cap)
        key_cap_start(self->cap);
    return true;
}

void context_settle_state(context_t *self) {
    if (self->cap)
        key_cap_settle(self->cap);
    state_settle(self->state);
}

void context_close_state(context_t *self) {
    for (size_t i = 0; self->is_handed_on && i < self->state_count; i++)
        state_clear_scratch(self->states[i]);
    context_move_states(self, NULL);
    for (size_t i = 0; i < self->state_count; i++)
        state_destroy(&self->states[i]);
    self->state_count = 0;
    self->state = self->alarms = NULL;
    key_cap_destroy(&self->cap);
}

// An operator that gets no rows may hold memory which others are owed.
static void heed_budget(chain_t *self) {
    unsigned pressure = self->host->budget ? budget_pressure(self->host->budget) : 0;
    if (pressure != self->pressure && self->state_count)
        chain_stir_all(self);
    self->pressure = pressure;
}

bool chain_tend(chain_t *self) {
    heed_budget(self);
    for (size_t i = 0; i < self->fan_count; i++)
        fan_catch_up(self->fans[i], CATCH_UP_SLICE);
    self->has_chores = false;
    FOR_STIRRED (context, self)
        for (size_t i = 0; i < context->state_count && !self->has_chores; i++)
            self->has_chores = state_tend(context->states[i]);
    return self->has_chores;
}
