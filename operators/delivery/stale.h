// Sorts a backlog. An old firing is held back for a moment, while newer rows pass it: if its resolution follows and is
// old too, both are folded into a digest. Their parcels stay in the queue until that is delivered, so nothing here
// needs storing: a restart sorts the queue again.
#pragma once

#include "operators/delivery/queue.h"

// A backlog is over once it has shown no sign of life for this long.
#define STALE_LULL (2 * SECOND)
// However long it goes on, nothing waits longer than this.
#define STALE_LONGEST_WAIT (30 * SECOND)

typedef struct {
    const queue_t *queue;
    int64_t after;
    state_t *memory;
    state_table_t *held_by_id;
    numbers_t held, held_at; // In order, from `first_held`, with some that are held no longer.
    size_t first_held;
    numbers_t folded;
    int64_t folded_at;    // When the first of them was.
    int64_t lull_ends_at; // When the backlog is taken to be over.
    int64_t watermark;    // The input's, as last seen,
    int64_t watermark_at; // and when.
} stale_t;

void stale_init(stale_t *self, const queue_t *queue, int64_t after);
void stale_free(stale_t *self);

// Takes the next parcel in the queue's order. NULL if it was put aside; else the parcel to send now, which is this
// one or, ahead of a resolution, its firing. A parcel that is not put aside is offered again until it is gone.
const parcel_t *stale_sort(stale_t *self, const parcel_t *parcel, int64_t now, arena_t *scratch);
// An old watermark that outruns the clock shows that the backlog goes on, though no alert comes of it.
void stale_watch(stale_t *self, int64_t watermark, int64_t now);
// No resolution is to be waited for now.
void stale_hurry(stale_t *self);

// `is_sorted` says that every parcel in the queue has been offered.

// A held firing that has waited long enough, or NULL. It is given again until it is gone.
const parcel_t *stale_release(stale_t *self, bool is_sorted, int64_t now, arena_t *scratch);
bool stale_digest_is_due(const stale_t *self, bool is_sorted, int64_t now);
// When one of those two may next have something, or TIME_NEVER.
int64_t stale_next_due(const stale_t *self);
