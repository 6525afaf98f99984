#include "actors/folding.h"

// A summary costs about as much as two rows. After an attempt that gains nothing, the pause before the next doubles.
enum { ROWS_PER_SUMMARY = 2, LONGEST_PAUSE = 1 << 17 };

folding_t folding_make(const route_t *route, const board_t *board) {
    const plan_node_t *target = route->targets[0].node;
    return (folding_t){.pause = FOLDING_LEAD,
                       .floor = TIME_MIN,
                       .has_floor = !(target->traits & OPERATOR_FLUSHES),
                       .penalty = FOLDING_LEAD,
                       .route = route,
                       .board = board,
                       .combiner = route->combiner,
                       .instance = route->combiner->open(target->config)};
}

void folding_free(folding_t *self) {
    self->combiner->close(self->instance);
}

// A receiver's restored watermark may be ahead of the sender's. Any that it has published is at least that one.
bool folding_find_floor(folding_t *self) {
    for (size_t lane = 0; lane < self->route->to.count; lane++) {
        int64_t watermark = vitals_get(board_vitals(self->board, self->route->targets[0].node, lane), VITAL_WATERMARK);
        if (watermark == TIME_MIN) {
            self->pause = FOLDING_LEAD;
            return false;
        }
        self->floor = time_max(self->floor, watermark);
    }
    return self->has_floor = true;
}

typedef struct {
    summary_taker_t *take;
    void *taker;
    int64_t summaries;
} counter_t;

static void count(void *object, const summary_t *summary) {
    counter_t *counter = object;
    counter->summaries++;
    counter->take(counter->taker, summary);
}

void folding_drain(folding_t *self, summary_taker_t *take, void *taker) {
    counter_t counter = {take, taker, 0};
    self->combiner->drain(self->instance, count, &counter);
    if (self->rows >= ROWS_PER_SUMMARY * counter.summaries) {
        self->penalty = FOLDING_LEAD;
    } else {
        self->pause = self->penalty = time_min(2 * time_max(self->penalty, self->rows), LONGEST_PAUSE);
    }
    self->rows = 0;
}
