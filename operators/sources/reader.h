// One file of a source, and how far it has been read. While it is closed it costs no descriptor and no buffer.
#pragma once

#include "operators/net/bookmark.h"
#include "operators/sources/ahead/ahead.h"
#include "operators/sources/content/content.h"
#include "operators/sources/listing.h"
#include "operators/sources/stream.h"

typedef struct {
    track_t track; // First, so that a track leads to its reader.
    listed_t file;
    const char *label;

    // Where it stood when it was last closed or saved.
    bookmark_t bookmark; // In the file's bytes. An encoded file's reaches its end only when the last record is taken.
    stream_position_t position; // In its text.
    buffer_t decoder;
    bool is_encoded;

    int descriptor;
    stream_t *stream;   // NULL while it is closed.
    content_t *content; // Likewise.
    trail_t *passed;    // NULL once the content has reached the position.
    ahead_t *ahead;     // NULL while it is decoded on one thread.
    int64_t ahead_from; // It stays so at least until this offset.
    unsigned openings;
} reader_t;

// What an earlier run stored for a file. It borrows the stored bytes.
typedef struct {
    bookmark_t bookmark;
    stream_position_t position;
    int64_t watermark;
    text_t decoder;
} stored_reader_t;

// At the file's start. `arena` outlives the reader.
void reader_init(reader_t *self, const listed_t *file, arena_t *arena);
void reader_free(reader_t *self);
// Opens it at its position. Fails if the name has come to mean another file, or what was read has changed.
bool reader_open(reader_t *self, source_t *source, tocsin_error_t *err);
void reader_close(reader_t *self);
// A bounded step towards feeding its hungry stream, or ending it. The result is MORE, WAIT or FAILED.
content_status_t reader_feed(reader_t *self);
int64_t reader_bytes_left(const reader_t *self);

void reader_save(reader_t *self, buffer_t *out);
stored_reader_t reader_load(unpacker_t *in);
// Takes up the stored position if it is this file's, by inode and content.
bool reader_adopt(reader_t *self, const stored_reader_t *stored);
