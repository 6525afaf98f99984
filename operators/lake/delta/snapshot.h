// What a run of actions adds up to.
#pragma once

#include "operators/lake/delta/log.h"

typedef struct {
    const char *name; // These two are the action's.
    int64_t number;
    // Of a live file.
    int64_t rows;
    bool has_deletion_vector;
    const char *uri;   // As the log has it, in JSON without the quotes.
    json_t partitions; // An object, or absent.
    text_t line;       // Only in a whole snapshot.
} delta_item_t;

typedef struct {
    void *tree;
    size_t count;
} delta_set_t;

// Zeroed is empty.
typedef struct {
    // A whole one is for writing a checkpoint. It keeps each action's line, and the files removed since a time.
    bool is_whole;
    int64_t removed_since;
    buffer_t protocol, metadata; // The latest actions' lines.
    delta_set_t files, tombstones, transactions;
} delta_snapshot_t;

// Leaves it empty, and as whole as it was.
void delta_snapshot_clear(delta_snapshot_t *self);
// For the actions of a checkpoint, in any order.
void delta_snapshot_take(delta_snapshot_t *self, const delta_action_t *action);
void delta_snapshot_apply(delta_snapshot_t *self, const delta_entry_t *entry);

const delta_item_t *delta_set_find(const delta_set_t *self, const char *name);
// Lends the items, sorted by name.
const delta_item_t **delta_set_list(const delta_set_t *self, arena_t *arena);
// What is kept of an added file. It borrows from the action and the arena.
delta_item_t delta_item_of(const delta_action_t *add, arena_t *arena);
