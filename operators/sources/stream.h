// One input's bytes, cut into records by the source's format. It holds at most a little over `max_record`.
#pragma once

#include "operators/sources/connector.h"
#include "operators/sources/content/content.h"

#include <sys/types.h>

// Between two records.
typedef struct {
    int64_t offset;
    int64_t lines;    // The newlines before it.
    bool is_mid_line; // The input ended here with no newline, so one that is appended ends no further record.
} stream_position_t;

typedef enum {
    STREAM_ROW,      // A row is decoded, and waits for stream_admit.
    STREAM_PASSED,   // It passed over a dead letter, or something that is not data.
    STREAM_HUNGRY,   // It needs stream_read.
    STREAM_ENDED,    // Every record has been taken.
    STREAM_UNUSABLE, // No record of this input can be read: `decoding.error` says why.
    STREAM_YIELDED,  // From stream_drain only: the chain can take no more for now.
} stream_status_t;

typedef struct {
    fitting_t fitting; // First, so that it can find the stream.
    source_t *source;
    track_t *track;
    const format_t *format;
    void *decoder;
    const char *label; // For positions: "auth.log".

    char *data;
    size_t capacity;
    size_t start, end; // What has been read and not taken.
    size_t appetite;   // The size of the next read. It grows while reads come back full.
    int64_t offset;    // Of `data` in the input.
    size_t counted;    // The bytes of `data` whose newlines are in `lines`.
    int64_t lines;
    bool is_mid_line;
    bool at_end;
    bool must_seek; // It has jumped past all that it had read.
    int64_t arrival;

    bool is_skipping;
    stream_position_t skipped_from;
    buffer_t excerpt; // Of the record that is being skipped, while its dead letter is owed.
    int64_t excerpt_place;

    bool has_row;
    decoding_t decoding;
    arena_t scratch;
} stream_t;

// Borrows the track and the label.
stream_t *stream_new(source_t *source, track_t *track, const char *label);
void stream_destroy(stream_t **self_p);
// Before the first read, of an input that has been moved to that position. False if `saved` is damaged.
bool stream_resume(stream_t *self, stream_position_t position, text_t saved);
// The position after the last record that was admitted or rejected. Replaces `saved` with what the decoder has learnt.
stream_position_t stream_tell(stream_t *self, buffer_t *saved);

static inline int64_t stream_offset(const stream_t *self) {
    return self->offset + (int64_t)self->start;
}

static inline bool stream_can_jump(const stream_t *self) {
    return !self->has_row && !self->is_skipping && !self->is_mid_line && !self->at_end;
}

// Passes over whole lines of a regular file, which have been dealt with some other way.
void stream_jump(stream_t *self, size_t size, int64_t lines);

// One read(2), with its result and errno. Call it only when the stream is hungry. A result of zero ends the input.
ssize_t stream_read(stream_t *self, int descriptor);
// The same in two steps, for bytes that do not come straight from a descriptor.
char *stream_room(stream_t *self, size_t *size_p);
void stream_filled(stream_t *self, size_t got, size_t room);
// The same for a content that is not followed. CONTENT_MORE if the stream has more, has ended, or is to ask again.
content_status_t stream_read_content(stream_t *self, content_t *content);
// Likewise, for a content that has just given nothing.
content_status_t stream_await_content(stream_t *self, const content_t *content);
// Decodes the next record, unless a row is waiting already.
stream_status_t stream_next(stream_t *self);
// Hands the waiting row to the source.
void stream_admit(stream_t *self);
// Admits every whole record. When it yields it has asked for the next poll.
stream_status_t stream_drain(stream_t *self);
// The input is being given up. Whatever is held, such as half a record, becomes one dead letter.
void stream_break_off(stream_t *self, const char *why);
// The same where input is known to be lost, so there is a dead letter even if nothing is held.
void stream_abandon(stream_t *self, const char *why);
