// A frame is a run of items on their way from one task to another. It never leaves the process, so it is in the
// machine's byte order and is trusted. An item is a 32-bit head (channel and kind) and then:
//
//   record     time, arrival; 9 bytes for each fixed column; size and bytes for each text; then the nested columns
//   summary    rows, arrival; size and bytes of the key, and of the body
//   watermark  the time
//   notice     a notice_t
//   marker     the epoch
#pragma once

#include "runtime/combiner.h"

// A frame is sent when it reaches this size, if the input has not run dry before.
enum { FRAME_FULL = 64 * 1024 };

typedef enum { FRAME_RECORD, FRAME_SUMMARY, FRAME_WATERMARK, FRAME_NOTICE, FRAME_MARKER } frame_kind_t;
enum { FRAME_KIND_BITS = 3 };

// Whatever carries frames from one task to another, in order. Neither function blocks.
typedef struct {
    void *self;
    // Copies the frame. False if there is no room.
    bool (*send)(void *self, text_t frame);
    // Lends the next frame until the next call. False if there is none.
    bool (*receive)(void *self, text_t *frame);
} conduit_t;

typedef struct {
    size_t *columns;
    size_t count;
} frame_columns_t;

// The columns that are sent, sorted by how they are written so that a row needs no look at a type.
typedef struct {
    const schema_t *schema;
    frame_columns_t fixed;
    frame_columns_t texts;
    frame_columns_t nested;
} frame_shape_t;

frame_shape_t frame_shape(arena_t *arena, const schema_t *schema, const bool *sent);

void frame_put_record(buffer_t *frame, size_t channel, const frame_shape_t *shape, const record_t *record);
// Reads what follows a record's head into the sent columns of `row`, and advances. Text is borrowed from the frame,
// and the items of nested values from `scratch`.
record_t frame_take_record(const char **at_p, const frame_shape_t *shape, value_t *row, arena_t *scratch);

void frame_put_summary(buffer_t *frame, size_t channel, const summary_t *summary);
// Borrows from the frame.
summary_t frame_take_summary(const char **at_p);

static inline void frame_take(const char **at_p, void *out, size_t size) {
    memcpy(out, *at_p, size);
    *at_p += size;
}

// Adds an item other than a record.
static inline void frame_put(buffer_t *frame, size_t channel, frame_kind_t kind, const void *body, size_t size) {
    uint32_t head = (uint32_t)(channel << FRAME_KIND_BITS | kind);
    char *at = buffer_reserve(frame, sizeof(head) + size);
    memcpy(at, &head, sizeof(head));
    memcpy(at + sizeof(head), body, size);
    frame->size += sizeof(head) + size;
}

static inline frame_kind_t frame_take_head(const char **at_p, size_t *channel_p) {
    uint32_t head = 0;
    frame_take(at_p, &head, sizeof(head));
    *channel_p = head >> FRAME_KIND_BITS;
    return (frame_kind_t)(head % (1 << FRAME_KIND_BITS));
}
