// A source's side thread. It finds files, has the companion read them, and sends the actor their rows in the order in
// which they are to be emitted. Its functions return false after a failure, or once the actor has stopped it.
#pragma once

#include "operators/lake/companion.h"
#include "operators/lake/source/conveyor.h"
#include "operators/lake/source/tree.h"
#include "operators/sources/file.h"

#define FETCHER_RETRY SECOND

typedef struct {
    const char *name;
    const source_spec_t *spec;
    const file_source_keys_t *keys;
    const bool *wanted;
    bool takes_backlog_only;
    bool keeps_watch; // It follows, and not only for the backlog.

    conveyor_t conveyor;
    companion_t *companion;
    logbook_t logbook;
    watcher_t watcher;
    log_limit_t warnings;
    tocsin_error_t err;
    _Atomic bool is_troubled; // Some input cannot be read for now.
    _Atomic int64_t bytes_found;
} fetcher_t;

typedef struct {
    listed_t listed; // Of a Delta table's, only the path and the size.
    uint64_t id;
    pairs_t columns; // Those that are not in the file, as Delta spells them.
} lake_file_t;

bool fetcher_send(fetcher_t *self, parcel_t parcel, size_t bytes);
// Says that it is caught up, and sleeps until something that is watched changes, or for that long.
bool fetcher_wait(fetcher_t *self, int64_t patience);
// Sleeps, whatever changes.
bool fetcher_rest(fetcher_t *self, int64_t duration);

// Sends what the logbook lacks of these files: merged by event time if there is one, and otherwise in turn.
bool fetcher_merge(fetcher_t *self, const lake_file_t *files, size_t count);
// The thread's whole work, for each format.
bool fetcher_read_parquet(fetcher_t *self);
bool fetcher_read_delta(fetcher_t *self);
