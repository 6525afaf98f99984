// What a sink has delivered lately, in a file beside the checkpoint, so that rows which a crash brings back are not
// sent again. It is only a hint: whatever is lost or damaged here is sent twice, and nothing worse.
//
// Each print is seeded with a generation that lives in the checkpoint, so none matches once that state is discarded.
//
// In a cluster the file stays behind when its partition moves. The next owner may send a firing again, and then what
// this file says of the resolution is no longer true. So a file has a seal, and the checkpoint names the one to
// believe.
#pragma once

#include "operators/delivery/parcel.h"

// The most rows that are remembered.
enum { JOURNAL_SLOTS = 16384 };

typedef struct {
    uint64_t print;
    int64_t number;
} journal_entry_t;

typedef struct {
    int descriptor; // -1: nothing is remembered.
    const char *sink;
    uint64_t generation;
    uint64_t seal;      // 0 outside a cluster.
    uint64_t *recalled; // From earlier runs, sorted.
    size_t recalled_count;
    bool has_warned;
} journal_t;

// `folder` may be NULL. A journal that cannot be opened draws a warning, and remembers nothing.
void journal_open(journal_t *self, const char *folder, const char *sink, uint64_t generation);
// Unless the file has the seal `trusted`, empties it and gives it `fresh`. Returns whether it did: the new seal must
// then be stored before a row is sent.
bool journal_seal(journal_t *self, uint64_t trusted, uint64_t fresh);
void journal_close(journal_t *self);
// Reads what earlier runs delivered. Rows numbered below `head` are in the checkpoint's past, and cannot come back.
void journal_recall(journal_t *self, int64_t head);

// An alert is known by its id and status. A plain row is known by its content and its number, and by `run` too:
// 0 where the input replays, and otherwise a value that no other run has, since the same row is then a new one.
uint64_t journal_print(const journal_t *self, const letter_t *letter, int64_t number, uint64_t run);
// Whether an earlier run delivered the row, or the resolution of the firing that it is.
bool journal_knows(const journal_t *self, const parcel_t *parcel, arena_t *scratch);
void journal_note(journal_t *self, journal_entry_t entry);
