// A file's bytes as they are on the disk.
#pragma once

#include "operators/sources/content/trail.h"

#define RAW_UNLIMITED INT64_MAX

typedef enum {
    CONTENT_MORE,    // Ask again.
    CONTENT_DRY,     // There is no more, for now.
    CONTENT_WAIT,    // A pipe has to be polled.
    CONTENT_CHANGED, // A followed file no longer has what was read from it.
    CONTENT_DAMAGED,
    CONTENT_FAILED, // errno says why.
} content_status_t;

typedef struct {
    int descriptor; // Borrowed.
    bool is_pipe;
    bool may_block;   // It is shared with other processes, so it is read only when it is ready.
    bool is_followed; // Each read also checks what was read before.
    int64_t limit;    // The size at which it counts as dry.

    int64_t origin; // Past the hole that a writer leaves when it keeps its offset in a truncated file.
    trail_t trail;  // From the origin. Unless it is followed, only the length is kept.
} raw_t;

// When it returns zero it has set the status.
size_t raw_read(raw_t *self, char *out, size_t size, content_status_t *status_p);
// Moves to that many bytes from the origin, or to the end if there are fewer. Not for a pipe.
content_status_t raw_seek(raw_t *self, int64_t length);
