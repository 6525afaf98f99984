// What a store knows of a step besides its signature: enough to tell which edits it survives, and what is owed to the
// user and to the sinks once the topology no longer has it.
#pragma once

#include "runtime/pack.h"
#include "runtime/state/stored.h"

typedef struct {
    const char *core;  // As in plan_node_t.
    strings_t parts;   // Likewise.
    const char *cargo; // Likewise.
    text_t will;       // What the plan's executor wrote.
} stored_terms_t;

// One stored step, as a start finds it.
typedef struct stored_estate {
    store_t *store;
    const plan_t *plan;
    const char *name, *owner;
    stored_terms_t terms;
    const plan_node_t *heir; // NULL if its state is discarded.
    bool is_reset;
    batch_t *batch;        // The start's one batch.
    arena_t *arena;        // For the notes.
    stored_notes_t *notes; // What the user is told.
} stored_estate_t;

// Zeroed if none are stored.
bool stored_terms_read(store_t *store, const char *name, arena_t *arena, stored_terms_t *terms, tocsin_error_t *err);
// Adds the node's to the batch, unless they are those that are `stored`.
void stored_terms_record(const plan_t *plan, const plan_node_t *node, const stored_terms_t *stored, batch_t *batch);
// Whether the node differs only by parts that were added or by parts that were removed. To do both is to change one.
bool stored_terms_allow(const stored_terms_t *stored, const plan_node_t *node);

// Says what the edit does to the step, and has the executor do its part.
bool stored_estate_settle(const stored_estate_t *self, tocsin_error_t *err);
PRINTF_LIKE(3) void stored_estate_note(const stored_estate_t *self, bool is_warning, const char *format, ...);

typedef struct {
    uint8_t table;
    text_t key;
    unpacker_t fields; // The operator's.
} stored_entry_t;

// Visits the step's entries without opening its operator. One that was written ahead of an epoch that never committed
// is visited in each of its versions.
bool stored_estate_each(const stored_estate_t *self, void (*visit)(void *visitor, stored_entry_t *entry), void *visitor,
                        tocsin_error_t *err);
// The furthest of its lanes', or TIME_MIN.
bool stored_estate_watermark(const stored_estate_t *self, int64_t *watermark_p, tocsin_error_t *err);
