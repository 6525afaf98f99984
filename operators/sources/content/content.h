// A file's text: its bytes, decompressed if they start as gzip does, and turned into UTF-8 if they then start with
// UTF-16's byte order mark. It holds a few small buffers, whatever the file expands to.
#pragma once

#include "operators/sources/content/raw.h"
#include "runtime/buffer.h"

#include <iconv.h>

// What one step has made, and the next has yet to take.
typedef struct {
    buffer_t bytes;
    size_t taken;
} content_queue_t;

// Zero it, and set the first five fields of `raw`.
typedef struct {
    raw_t raw;
    content_status_t status; // Why the last call gave nothing.
    char damage[96];         // Empty until there is some.

    bool knows_packing, knows_encoding;
    struct z_stream_s *inflater; // NULL unless it is gzip.
    bool is_between_members;
    bool is_wide;
    iconv_t converter;
    content_queue_t packed, unpacked, converted;
} content_t;

content_t content_of_stdin(void);
void content_free(content_t *self);
// A bounded amount of work. After zero, see `status`. Unless the file is followed, one that stops short is damaged.
size_t content_read(content_t *self, char *out, size_t size);
// Passes over text until `passed`, which began empty, has that length. True once it has; otherwise see `status`. Only
// a plain file gets there in one call, and one that is not followed fills in only the length.
bool content_seek(content_t *self, int64_t offset, trail_t *passed);

#define CONTENT_CUT_SHORT "the gzip data stops before its end"

static inline bool content_has_ended(const content_t *self) {
    return self->status == CONTENT_DRY || self->status == CONTENT_DAMAGED;
}

static inline bool content_is_encoded(const content_t *self) {
    return self->inflater || self->is_wide;
}

// Whether it is known that offsets in the text are offsets in the file.
static inline bool content_is_plain(const content_t *self) {
    return self->knows_encoding && !content_is_encoded(self) && !self->raw.is_pipe;
}

// Of a followed file that is dry: whether it stops in the middle of compressed data.
static inline bool content_is_cut_short(const content_t *self) {
    return self->inflater && !self->is_between_members;
}

// Replaces `out` with up to `limit` bytes from the start of a regular file. Damage is left for its reader to report.
bool content_sample(const char *path, size_t limit, buffer_t *out, bool *is_whole_p, tocsin_error_t *err);
