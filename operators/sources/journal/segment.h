// One file of a journal: entries, each behind a header with its size and checksums. A position counts the bytes of
// the whole journal, and a file is named after that of its first byte.
#pragma once

#include "runtime/buffer.h"

#include <stdint.h>

enum { SEGMENT_HEADER_SIZE = 24 };

typedef struct {
    int64_t start, end;
} segment_t;

typedef struct {
    char text[32];
} segment_name_t;

segment_name_t segment_name(int64_t start);
// False for a file that is not a segment.
bool segment_parse_name(const char *name, int64_t *start_p);

// Fills in the header that `entry` starts with, for the `size` bytes that follow it.
void segment_stamp(char *entry, size_t size, int64_t position);

typedef enum {
    SEGMENT_ENTRY,
    SEGMENT_TORN,    // The file ends with a write that a crash cut short.
    SEGMENT_DAMAGED, // What was passed over is lost.
    SEGMENT_FAILED,  // See errno.
} segment_status_t;

// Reads the entry at `*position_p`, which is before the end, and moves on to where the next may start.
segment_status_t segment_read(const segment_t *self, int descriptor, int64_t *position_p, buffer_t *payload);
