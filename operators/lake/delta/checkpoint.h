// A snapshot as Parquet, which saves a reader the commits up to it.
#pragma once

#include "operators/lake/companion.h"
#include "operators/lake/delta/snapshot.h"

// Into an empty snapshot.
bool delta_checkpoint_read(const char *log, delta_checkpoint_t checkpoint, companion_t *companion,
                           delta_snapshot_t *snapshot, tocsin_error_t *err);
// A classic one, of a whole snapshot, and then `_last_checkpoint`.
bool delta_checkpoint_write(const char *log, int64_t version, companion_t *companion, const delta_snapshot_t *snapshot,
                            tocsin_error_t *err);
