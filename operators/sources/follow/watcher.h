// An inotify instance. Each survey says again what is to be watched, and whatever it leaves out is dropped.
#pragma once

#include "runtime/error.h"

#include <stddef.h>

typedef enum {
    WATCH_PLACE,    // A folder on the way: only whether it moves or goes.
    WATCH_ENTRIES,  // A folder whose names matter too.
    WATCH_CONTENTS, // The same, and the closing of a file in it that was written.
    WATCH_WRITES,   // A file.
} watch_kind_t;

typedef struct {
    int descriptor;
    struct watch *watches; // By number.
    size_t count, capacity;
    int refusal; // The errno of a watch that this survey needs and could not have, or zero.
} watcher_t;

bool watcher_open(watcher_t *self, tocsin_error_t *err);
void watcher_close(watcher_t *self);

void watcher_begin(watcher_t *self);
// A write to the file sets `*flag`; with no flag it counts as a change of names. It is used until the next sweep.
void watcher_add(watcher_t *self, const char *path, watch_kind_t kind, bool *flag);
// True if another survey is needed, to put back a watch that now has to report less.
bool watcher_sweep(watcher_t *self);

// Takes the events that are waiting. True if names may have changed. If some were lost, every flag is set.
bool watcher_read(watcher_t *self);
