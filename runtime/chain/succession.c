#include "runtime/chain/succession.h"

#include "runtime/chain/instance.h"
#include "runtime/state/transfer.h"

bool context_has_ended(const context_t *self) {
    return self->has_ended;
}

void context_hand_on(context_t *self) {
    self->is_handed_on = true;
}

bool context_is_handed_on(const context_t *self) {
    return self->is_handed_on;
}

void context_reopen(context_t *self) {
    context_set_congested(self, false);
    context_set_epoch_held(self, false);
    context_set_staging(self, 0);
    context_clear(self);
    context_follow_clock(self, TIME_NEVER);
    tocsin_error_t err;
    if (!context_open(self, &err)) {
        tocsin_error_wrap(&err, "it cannot go on after a reload that failed");
        context_fail_with(self, &err);
    } else if (self->says_idle && context_is(self, OPERATOR_SOURCE)) {
        context_notify(self, &(notice_t){.kind = NOTICE_ACTIVE});
    }
}

bool context_stash(context_t *self, batch_t *batch) {
    self->saved.size = 0;
    self->saved_watermark = TIME_MIN;
    context_save_own(self, batch);
    for (size_t i = 0; i < self->state_count; i++)
        state_export(self->states[i], self->lane, batch);
    return !chain_failure(self->chain);
}

// Grafting

static void replace(chain_t *chain, const context_t *leaver, context_t *comer) {
    chain->by_node[leaver->node->index] = comer;
    chain->contexts[leaver->place] = comer;
}

// Its consumers may be new, so it forgets what it has told them of time.
static void take_wiring(context_t *self, const context_t *vacancy) {
    self->chain = vacancy->chain;
    self->node = vacancy->node;
    self->place = vacancy->place;
    self->is_stirred = true;
    self->ports = vacancy->ports;
    for (size_t i = 0; i < self->node->input_count; i++)
        self->ports[i].context = self;
    self->targets = vacancy->targets;
    self->target_count = vacancy->target_count;
    self->fan = vacancy->fan;
    self->ended_inputs = self->laggard = 0;
    self->outlets = vacancy->outlets;
    self->outlet_changes++;
    self->timekeepers = vacancy->timekeepers;
    self->reject_receivers = vacancy->reject_receivers;
    self->awaiters = vacancy->awaiters;
    self->awaiter_count = vacancy->awaiter_count;
    self->clocks = vacancy->clocks;
    self->clock_count = vacancy->clock_count;
    self->watch_slot = SIZE_MAX;
    self->output_watermark = self->newest_ended_time = self->wake_at = TIME_MIN;
    self->inputs_are_idle = self->is_idle = self->says_idle = false;
}

void context_graft(context_t *self, context_t *vacancy) {
    chain_t *old_chain = self->chain;
    context_move_states(self, vacancy->chain);
    replace(old_chain, self, vacancy);
    replace(vacancy->chain, vacancy, self);
    take_wiring(self, vacancy);
    vacancy->chain = old_chain;
    self->chain->congested_count += self->is_congested;
    self->chain->staging |= self->staging;
    if (self->node->op->replan)
        self->node->op->replan(self->instance, self->node);
}
