// A savepoint file on its way to its name, which it gets only once it is whole, verified and durable.
#pragma once

#include "runtime/arena.h"
#include "runtime/state/savepoint.h"

typedef struct {
    arena_t arena;
    const char *path;
    const char *folder;
    const char *temporary; // Its name meanwhile, or NULL: where it can be, it is nameless, so a crash leaves nothing.
    int descriptor;
    int64_t size, flushed;
} savepoint_draft_t;

// It refuses to replace anything but a savepoint or an empty file. Close it after a failure too.
bool savepoint_draft_open(savepoint_draft_t *self, const char *path, tocsin_error_t *err);
savepoint_outlet_t savepoint_draft_put;
bool savepoint_draft_publish(savepoint_draft_t *self, savepoint_info_t *info, tocsin_error_t *err);
// Discards it, unless it was published.
void savepoint_draft_close(savepoint_draft_t *self);
