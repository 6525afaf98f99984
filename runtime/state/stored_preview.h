// What a start would make of a plan's checkpoint folder, found without altering or locking it.
#pragma once

#include "runtime/state/savepoint.h"
#include "runtime/state/stored.h"

typedef enum {
    PREVIEW_EMPTY,      // Nothing is stored yet.
    PREVIEW_USABLE,     // The job would start.
    PREVIEW_REFUSED,    // It would not: the state does not fit, or is damaged.
    PREVIEW_IN_USE,     // A running job holds the folder, so nothing is known.
    PREVIEW_UNREADABLE, // Nothing is known either.
} preview_status_t;

typedef struct {
    preview_status_t status;
    stored_verdicts_t verdicts;
    tocsin_error_t reason;      // Of the last three.
    int64_t holder;             // The pid of the job that holds the folder, or 0.
    savepoint_info_t savepoint; // If one was judged.
} stored_preview_t;

// The plan has a checkpoint folder. The verdicts are in `arena`.
void stored_preview(stored_preview_t *self, const plan_t *plan, arena_t *arena);
// What a start from that savepoint would make of it.
void stored_preview_savepoint(stored_preview_t *self, const plan_t *plan, const char *path, arena_t *arena);
// As stored_preview, and it lends `read` the private copy of a store that is sound, even if the plan refuses it.
void stored_preview_reading(stored_preview_t *self, const plan_t *plan, arena_t *arena,
                            void (*read)(void *reader, store_t *copy), void *reader);
