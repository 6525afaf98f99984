// Bundles as a journal holds them, and how time passes while they are read back: as it first did, with the times when
// no run was listening announced as outages. Only then does the source's time catch up with the clock.
#pragma once

#include "operators/sources/bundle.h"
#include "operators/sources/journal/wal.h"
#include "runtime/log.h"

typedef struct {
    bundle_t bundle;
    int64_t watermark;       // The source's, before the bundle.
    int64_t listening_since; // When the run that received it began to take input.
} replay_entry_t;

void replay_append(wal_t *journal, const replay_entry_t *entry);

typedef struct {
    wal_t *journal;
    bundle_reader_t *reader;
    buffer_t payload;
    track_t rows;
    track_t limit;       // Keeps the watermark where it first was, so that no row is late that was not then.
    int64_t alive_until; // The last time at which an earlier run is known to have listened, or TIME_NEVER.
    int64_t count;
    log_limit_t log_limit;
} replay_t;

// In `open`, for a journal with a backlog. It sets the source's `is_replaying`, and must not move in memory.
void replay_begin(replay_t *self, wal_t *journal, bundle_reader_t *reader);
// Does a bounded amount of work. Then it has cleared `is_replaying`, asked for a poll or failed the job.
void replay_continue(replay_t *self);
void replay_free(replay_t *self);
