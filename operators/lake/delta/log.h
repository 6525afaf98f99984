// The files in a table's `_delta_log`. Each function's `log` is that folder's path.
#pragma once

#include "operators/lake/delta/action.h"

#include <sys/stat.h>

// The log tells time in milliseconds.
int64_t delta_now(void);
// NULL if the system has no randomness.
const char *delta_uuid(arena_t *arena, tocsin_error_t *err);

typedef struct {
    int64_t version;
    int parts; // 0 for a classic one, in a single file.
} delta_checkpoint_t;

typedef struct {
    int64_t latest;                  // -1 if there is no table.
    delta_checkpoint_t *checkpoints; // Those with all their parts, the newest first.
    size_t checkpoint_count;
    bool has_v2_checkpoint;
} delta_listing_t;

// A local folder is quick to list, so `_last_checkpoint`, which may be stale or torn, is never read.
bool delta_log_list(const char *log, arena_t *arena, delta_listing_t *listing, tocsin_error_t *err);
const char *delta_commit_path(const char *log, int64_t version, arena_t *arena);
// Parts count from 1.
const char *delta_checkpoint_path(const char *log, delta_checkpoint_t checkpoint, int part, arena_t *arena);

typedef struct {
    bool exists;
    struct stat status;
    delta_action_t *actions;
    size_t count;
} delta_entry_t;

// A whole commit, in the arena.
bool delta_log_read(const char *log, int64_t version, arena_t *arena, delta_entry_t *entry, tocsin_error_t *err);

// A new name that no reader looks at, or NULL.
const char *delta_log_draft(const char *log, arena_t *arena, tocsin_error_t *err);
// Removes the drafts that killed writers left long ago.
void delta_log_sweep(const char *log);
// Makes a commit appear, whole and durable, unless that version is there already.
bool delta_log_put(const char *log, int64_t version, text_t contents, bool *is_taken_p, tocsin_error_t *err);
// Replaces `_last_checkpoint`.
bool delta_log_point(const char *log, text_t contents, tocsin_error_t *err);
