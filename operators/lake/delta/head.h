// Private to this folder: a table's insides, which reading and committing share.
#pragma once

#include "operators/lake/delta/snapshot.h"
#include "operators/lake/delta/table.h"
#include "operators/lake/delta/terms.h"

struct delta_table {
    arena_t arena;
    const char *folder, *log;
    companion_t *companion;

    delta_head_t head;
    delta_terms_t terms;
    delta_snapshot_t snapshot;
    struct stat head_status; // Of the head's commit, by which a table that was made anew is noticed. Or zeroed.
    struct stat quiet_log;   // Of the folder, when a listing last showed nothing after the head.
    int64_t checkpointed;    // The version of the last checkpoint that was seen or tried.
};

// Fills an empty snapshot with that version, from the newest checkpoint that serves and the commits after it.
bool delta_replay(const delta_table_t *self, const delta_listing_t *listing, int64_t version,
                  delta_snapshot_t *snapshot, tocsin_error_t *err);
// Moves to the latest version, reading only what is new if it can.
bool delta_catch_up(delta_table_t *self, tocsin_error_t *err);
