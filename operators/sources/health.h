// The rows of `_health`, for whoever wants them without the stream.
#pragma once

#include "runtime/host.h"

extern const schema_t health_schema;

// Lends `take` a row for each of the user's nodes. Any thread may call it. The job began at `started_at`.
void health_report(const host_t *host, int64_t started_at, int64_t now, void (*take)(void *owner, value_t *row),
                   void *owner);
