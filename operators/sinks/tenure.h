// What every sink heeds in a [cluster] job, where its partition may pass to another member at any time.
#pragma once

#include "runtime/context.h"

// Whether that may have happened already. The sink then sends nothing more, and its chain is about to fail.
static inline bool tenure_is_over(const context_t *ctx) {
    return shard_has_lapsed(context_host(ctx)->shard);
}

// As a sink closes: counts and reports rows that it neither wrote nor stored. In a cluster they are not lost, since no
// epoch has passed them and the partition's next owner makes them again.
void tenure_report_unwritten(context_t *ctx, const char *sink, int64_t count);
