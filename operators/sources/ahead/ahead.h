// Moves a file's stream on with rows that were decoded ahead of it, on several threads. See block.h.
#pragma once

#include "operators/sources/stream.h"

typedef struct ahead ahead_t;

// `size` is the file's. NULL if there is no crew, or its help is of no use here and now. It borrows the stream and the
// descriptor.
ahead_t *ahead_new(stream_t *stream, int descriptor, int64_t size);
// Does nothing if *self_p is NULL.
void ahead_destroy(ahead_t **self_p);

typedef enum {
    AHEAD_MOVED,   // It admitted rows, or found that another input's come first.
    AHEAD_MISSED,  // The stream has to read the next record itself.
    AHEAD_USELESS, // This part of the file does not suit it.
    AHEAD_STALE,   // Other rows are wanted now than those that it sifts for.
} ahead_status_t;

// Takes some lines of one block, and sets how many. The stream's track is the slowest.
ahead_status_t ahead_admit(ahead_t *self, int *count_p);
