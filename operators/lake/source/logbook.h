// How far a source has read. The side thread and the actor each keep one, and enter the same parcels in it, so the
// actor's always describes the rows that it has emitted.
#pragma once

#include "runtime/pack.h"

typedef enum {
    PARCEL_ROW,
    PARCEL_BAD_ROW,
    PARCEL_FILE_READ, // `number` is its size.
    PARCEL_BAD_FILE,  // Likewise. No more of it is read.
    PARCEL_FILE_PASSED,
    PARCEL_FILE_FORGOTTEN,
    PARCEL_BEGUN,    // What `start` passes over has been.
    PARCEL_SNAPSHOT, // The files that follow are those of version `number` of the table whose id is `file`.
    PARCEL_VERSION,  // All up to that version has been read.
    PARCEL_SKIPPED_VERSION,
} parcel_kind_t;

typedef struct {
    parcel_kind_t kind;
    uint64_t file;
    int64_t number; // A row's, in its file.
    value_t *row;
    const char *path, *error;
} parcel_t;

enum { LOGBOOK_READ = -1 };

typedef struct {
    uint64_t file;
    int64_t next_row; // Or LOGBOOK_READ.
} logbook_mark_t;

typedef struct {
    bool has_begun;
    uint64_t table;
    int64_t version;       // -1 before the first.
    bool is_in_snapshot;   // The marks are of that version's snapshot. Otherwise they are of the next version's files.
    logbook_mark_t *marks; // By file.
    size_t count, capacity;
} logbook_t;

// `stored` holds what logbook_save wrote, or is NULL.
void logbook_init(logbook_t *self, unpacker_t *stored);
void logbook_free(logbook_t *self);
void logbook_save(const logbook_t *self, buffer_t *out);
void logbook_enter(logbook_t *self, const parcel_t *parcel);
// NULL if none of the file has been read.
const logbook_mark_t *logbook_find(const logbook_t *self, uint64_t file);
