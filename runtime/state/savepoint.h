// A savepoint: every key and value of a store as of one epoch, in one file. See docs/stored-format.md.
#pragma once

#include "runtime/state/store.h"

#include <stdint.h>

enum { SAVEPOINT_FORMAT = 1, SAVEPOINT_NAME_SIZE = 256 };

typedef struct {
    char job[SAVEPOINT_NAME_SIZE];
    int64_t taken_at; // By the wall clock.
    int64_t epoch;
    int64_t keys;
    int64_t bytes; // Of the file.
} savepoint_info_t;

// Takes the file's next bytes. Returns false, with the error set, to give up.
typedef bool savepoint_outlet_t(void *self, text_t bytes, tocsin_error_t *err);

// One scan, so the store may be written meanwhile. It holds a block of 64 KiB, plus one value.
bool savepoint_write(store_t *store, const char *job, savepoint_outlet_t *put, void *outlet, tocsin_error_t *err);
// Reads a whole file. `visit` may be NULL. It sees only blocks that are sound, but a later one may not be. Damage and a
// newer format are a TOCSIN_ERROR_STATE. `path` is for messages.
bool savepoint_read(int descriptor, const char *path, savepoint_info_t *info, store_visitor_t *visit, void *visitor,
                    tocsin_error_t *err);
// Whether the file starts as a savepoint of any format does.
bool savepoint_is_one(int descriptor);
// Marks a store that has been filled from a savepoint of that epoch.
void savepoint_mark_origin(batch_t *batch, int64_t epoch);
// Whether no epoch has changed the store since. Its job may then have moved, and the files that it reads be copies.
// `store` may be NULL.
bool savepoint_is_origin_of(store_t *store);
// The number of the last epoch that changed the store.
bool savepoint_read_epoch(store_t *store, int64_t *epoch_p, tocsin_error_t *err);
