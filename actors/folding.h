// Decides which of a route's rows go to its combiner: those of a backlog, for as long as that makes them fewer.
#pragma once

#include "actors/layout.h"
#include "runtime/combiner.h"
#include "runtime/vitals.h"

// A turn's first rows travel as they are, so a job that keeps up never combines.
enum { FOLDING_LEAD = 32 };

// A zeroed one holds no rows.
typedef struct {
    int64_t rows;  // In the combiner.
    int64_t pause; // Rows to pass before the next is offered to it.
    int64_t floor; // No receiver's watermark is above both this and the sender's.
    bool has_floor;
    int64_t penalty; // The pause after the next poor attempt.
    const route_t *route;
    const board_t *board;
    const combiner_t *combiner;
    void *instance;
} folding_t;

folding_t folding_make(const route_t *route, const board_t *board);
void folding_free(folding_t *self);
// For folding_add.
bool folding_find_floor(folding_t *self);
void folding_drain(folding_t *self, summary_taker_t *take, void *taker);

// False if the row must travel as it is, after any that are held have been drained.
static inline bool folding_add(folding_t *self, const record_t *record, int64_t watermark) {
    if (self->pause) {
        self->pause--;
        return false;
    }
    if ((!self->has_floor && !folding_find_floor(self)) ||
        !self->combiner->add(self->instance, record, time_max(watermark, self->floor)))
        return false;
    self->rows++;
    return true;
}

// It has been drained.
static inline void folding_end_turn(folding_t *self) {
    self->pause = time_max(self->pause, FOLDING_LEAD);
}
