// What a chain publishes for observers alone. It runs after a turn's results have gone out.
#include "runtime/chain/stirring.h"

// A sink with several inputs is behind a union of its own, and it is the union that counts them.
static int64_t count_rows(const context_t *self) {
    if (!context_is(self, OPERATOR_SINK))
        return vitals_get(self->vitals, VITAL_OUT);
    if (!self->node->input_count || self->ports[0].is_counted)
        return vitals_get(self->vitals, VITAL_IN);
    if (!self->last_arrival)
        return self->rows_sampled;
    return board_read_node(self->chain->host->board, self->node->inputs[0].from, VITAL_OUT);
}

// A row says only when it arrived. The turn's end then stands for when each of that turn's rows was passed on, and
// its last row for them all.
static void sample_latency(context_t *self, int64_t *now_p) {
    int64_t rows = count_rows(self);
    if (rows == self->rows_sampled)
        return;
    if (self->last_arrival > 0) {
        if (*now_p == TIME_MIN)
            *now_p = context_now(self);
        vitals_add_latency(self->vitals, time_max(*now_p - self->last_arrival, 0), rows - self->rows_sampled);
    }
    self->rows_sampled = rows;
    self->last_arrival = 0;
}

void chain_publish_gauges(chain_t *self) {
    int64_t now = TIME_MIN;
    FOR_STIRRED (context, self) {
        vitals_t *vitals = context->vitals;
        if (context->node->is_result || context_is(context, OPERATOR_SINK))
            sample_latency(context, &now);
        if (context->state)
            atomic_store_explicit(&vitals->state_bytes, (int64_t)state_memory_size(context->state),
                                  memory_order_relaxed);
        unsigned flags = (context->says_idle ? VITALS_IDLE : 0) | (context->has_ended ? VITALS_ENDED : 0);
        atomic_store_explicit(&vitals->flags, flags, memory_order_relaxed);
        stopwatch_set(&vitals->congested, context->is_congested);
        context_let_lie(context);
    }
}
