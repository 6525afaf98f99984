// A source's journal: a folder of entries that are appended, read after a crash, and deleted once checkpointed.
//
// Each checkpoint and each run starts a new file. So trimming deletes whole files, and nothing is ever written after
// a torn tail.
#pragma once

#include "operators/sources/journal/syncer.h"
#include "runtime/buffer.h"

typedef struct wal wal_t;

// In place of a position: no checkpoint knows of this journal.
#define WAL_EARLIEST (-1)

// Creates the folder if need be, inside one that exists. Reading starts at `from`, and what is before it is trimmed.
wal_t *wal_open(const char *path, int64_t from, tocsin_error_t *err);
void wal_destroy(wal_t **self_p);

typedef enum {
    WAL_ENTRY,
    WAL_TORN, // It passed over a write that was never finished, and so never acknowledged.
    WAL_LOST, // It passed over damage, or a missing file.
    WAL_END,
    WAL_FAILED,
} wal_status_t;

// Replaces `payload` with the next entry of earlier runs. Unless it returns that or the end, `err` says what it found.
wal_status_t wal_read(wal_t *self, buffer_t *payload, tocsin_error_t *err);
// Whether there is more to read. Until there is not, nothing may be added.
bool wal_has_backlog(const wal_t *self);

// The caller appends an entry's payload to the result, and calls wal_end_entry.
buffer_t *wal_begin_entry(wal_t *self);
void wal_end_entry(wal_t *self);
// Writes the new entries, after which they outlive the process, and starts their sync.
bool wal_flush(wal_t *self, tocsin_error_t *err);
syncer_t *wal_syncer(const wal_t *self);

// After the last entry that was read or added.
int64_t wal_position(const wal_t *self);
// The bytes that it holds.
int64_t wal_size(const wal_t *self);
// The next flush starts a new file.
void wal_seal(wal_t *self);
// Deletes the sealed files that end at or before `position`.
bool wal_trim(wal_t *self, int64_t position, tocsin_error_t *err);
