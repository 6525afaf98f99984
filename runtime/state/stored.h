// The layout of a job's store, and what is checked before a plan may use one.
#pragma once

#include "runtime/plan.h"
#include "runtime/state/store.h"

enum { STORED_FORMAT = 1 };

// A node's keys are its name, a NUL, one of these, and then what that kind adds.
typedef enum {
    STORED_ALARMS = 'a',    // As for a ledger.
    STORED_BEQUEST = 'b',   // Of a sink: a row's id. See chain/bequests.c.
    STORED_TALLY = 'c',     // Key group and table.
    STORED_DEADLINE = 'd',  // Time, table and key.
    STORED_ENTRY = 'e',     // Key group, table and key.
    STORED_LEDGER = 'k',    // One of c, d, e and u, and what that adds.
    STORED_OWN = 'o',       // What the operator's `snapshot` wrote.
    STORED_SIGNATURE = 's', // With the node's owner.
    STORED_TERMS = 't',     // See stored_terms.h.
    STORED_UNDO = 'u',      // The lane, and a number that counts down.
    STORED_WATERMARK = 'w', // The lane, in decimal.
} stored_kind_t;

// Replaces the buffer's contents.
static inline void stored_key(buffer_t *key, const char *node, stored_kind_t kind) {
    key->size = 0;
    buffer_append(key, node, strlen(node) + 1);
    buffer_append_char(key, (char)kind);
}

// Checks the format and each node's signature, and gives the last epoch: 0 for a new store. State that the plan
// cannot use is a TOCSIN_ERROR_STATE that names the user's node and what changed, and nothing is altered.
// Otherwise one batch removes the state of the nodes that are gone or are named in `reset`, and records the rest.
bool stored_adopt(store_t *store, const plan_t *plan, strings_t reset, uint64_t *epoch_p, tocsin_error_t *err);

// Fails as that would, and never writes.
bool stored_check(store_t *store, const plan_t *plan, strings_t reset, tocsin_error_t *err);

typedef enum { FATE_KEPT, FATE_NEW, FATE_DISCARDED, FATE_REFUSED } stored_fate_t;

// A consequence of an edit, in words that suit both a preview and a log.
typedef struct {
    const char *text;
    bool is_warning;
} stored_note_t;

typedef struct {
    stored_note_t *items;
    size_t count;
} stored_notes_t;

// What a start would do with one stateful step.
typedef struct {
    const char *owner;
    const char *name;
    stored_fate_t fate;
    const char *stored;  // Its signature: NULL if it is new.
    const char *planned; // NULL if it is discarded.
    stored_notes_t notes;
} stored_verdict_t;

typedef struct {
    stored_verdict_t *items;
    size_t count;
} stored_verdicts_t;

// Fails as stored_adopt would, but never writes. The verdicts are in `arena`, and are given after a refusal too.
bool stored_judge(store_t *store, const plan_t *plan, arena_t *arena, stored_verdicts_t *verdicts, tocsin_error_t *err);

// Adds the epoch's number to its batch.
void stored_seal(batch_t *batch, uint64_t epoch);
