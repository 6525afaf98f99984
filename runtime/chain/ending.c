// How far a chain is on its way to the end of a job.
#include "runtime/chain/stirring.h"

static bool is_open_feed(const context_t *self) {
    return context_is(self, OPERATOR_SOURCE) && !context_is(self, OPERATOR_ATTENDANT) && !self->has_ended &&
           !self->is_resting;
}

static bool is_draining(const context_t *self) {
    return self->is_draining;
}

static bool awaits_reader(const context_t *self) {
    return self->is_draining && context_is(self, OPERATOR_UNHURRIED);
}

// Each of these is true only of one that is stirred.
static bool any(const chain_t *self, bool (*test)(const context_t *context)) {
    FOR_STIRRED (context, self)
        if (test(context))
            return true;
    return false;
}

bool chain_sources_have_ended(const chain_t *self) {
    return !any(self, is_open_feed);
}

bool chain_has_ended(const chain_t *self) {
    for (size_t i = 0; i < self->context_count; i++)
        if (!self->contexts[i]->has_ended)
            return false;
    return true;
}

bool chain_is_draining(const chain_t *self) {
    return any(self, is_draining);
}

bool chain_awaits_reader(const chain_t *self) {
    return any(self, awaits_reader);
}

void context_rest(context_t *self) {
    self->is_resting = true;
}

void context_set_draining(context_t *self, bool draining) {
    self->is_draining = draining;
}

void chain_end_attendants(chain_t *self) {
    for (size_t i = 0; i < self->context_count; i++) {
        context_t *context = self->contexts[i];
        if (context_is(context, OPERATOR_ATTENDANT))
            context_notify(context, &(notice_t){.kind = NOTICE_END, .time = context->output_watermark});
    }
}

bool context_is_stopping(const context_t *self) {
    return self->chain->is_stopping;
}

bool context_has_failed(const context_t *self) {
    return self->chain->failure.code != TOCSIN_OK;
}

void chain_stop(chain_t *self) {
    self->is_stopping = true;
    for (size_t i = 0; i < self->context_count; i++) {
        context_t *context = self->contexts[i];
        if (!context_is(context, OPERATOR_PUSHED) || !is_open_feed(context) || context_has_failed(context))
            continue;
        context_stir(context);
        context->node->op->poll(context->instance);
        context->stall = (source_stall_t){.since = TIME_NEVER};
        chain_flush(self);
    }
    chain_set_brake(self, CHAIN_PAUSED, true);
}
