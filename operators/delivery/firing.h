// The alerts that are firing, for a receiver that forgets them unless it is reminded. They are in the checkpoint.
#pragma once

#include "operators/delivery/lineage.h"
#include "operators/delivery/parcel.h"
#include "runtime/context.h"

// One pass over the alerts that were firing when it began. Zeroed is finished.
typedef struct {
    buffer_t keys;
    size_t at;
} round_t;

// In `open`. The entries are parcels, whose `print` is their alert's mark.
state_table_t *firing_table(context_t *ctx);
// Follows a row as it is queued.
void firing_note(state_table_t *table, const lineage_t *lineage, const parcel_t *parcel, arena_t *scratch);
// Forgets the alerts of nodes that were reset or no longer feed the sink, and counts them: nothing would resolve them.
size_t firing_forget_strays(state_table_t *table, const lineage_t *lineage);

void firing_begin_round(state_table_t *table, round_t *round);
// The round's next alert that is still firing, or NULL.
const parcel_t *firing_next(state_table_t *table, round_t *round);

static inline bool round_is_finished(const round_t *self) {
    return self->at == self->keys.size;
}
