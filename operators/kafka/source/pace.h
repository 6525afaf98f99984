// Which partitions hold a source's time back. One lets go only on a survey's proof that it had nothing unread, since
// a quiet client may as well be cut off, or have been told to wait.
#pragma once

#include "operators/kafka/source/subscription.h"
#include "operators/sources/connector.h"

typedef struct {
    source_t *source;
    subscription_t *subscription;
    bool is_connected;
    int64_t proof_at; // The next time from which a survey could release a partition.
} pace_t;

void pace_init(pace_t *self, source_t *source, subscription_t *subscription);
// After a new survey, before any of the rows that follow it.
void pace_take_survey(pace_t *self);
// Makes every partition hold time for a moment.
void pace_stir(pace_t *self);
// Ends a poll. Returns whether the source is provably caught up.
bool pace_settle(pace_t *self, bool is_dry);

// Before each row. The first after a silence may be of a burst that is still on its way to the other partitions.
static inline void pace_hear(pace_t *self, partition_t *partition) {
    if (self->source->timeline.count == 0)
        pace_stir(self);
    partition->trial_ends = TIME_NEVER;
    partition->has_spoken = true;
    partition->is_reprieved = false;
}
