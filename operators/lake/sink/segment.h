// A sink's spool is a folder of segments. Each is a file of rows that says where they go and how many have committed,
// so it can be published whatever has become of the topology or of the checkpoint.
#pragma once

#include "operators/lake/sink/sink.h"

typedef struct {
    int64_t size, rows;
} extent_t;

typedef struct {
    // Each run of a sink is a new writer, so no rollback can make it use a name or a transaction again.
    uint64_t writer;
    int64_t number; // It rises through the spool.
    int descriptor;
    extent_t extent;
    bool replaces;
} segment_t;

typedef struct {
    segment_t *items;
    size_t count;
} segments_t;

typedef struct {
    char text[40];
} segment_label_t;

void segments_add(segments_t *self, segment_t segment);
void segments_remove(segments_t *self, size_t index);

segment_label_t segment_label(const segment_t *self);
// What a new segment holds before its rows.
void segment_write_head(const lake_target_t *target, bool replaces, buffer_t *out);

// `spool` is NULL where there are no checkpoints. A segment then has no name, and a crash leaves nothing.
bool segment_create(segment_t *self, const char *spool, tocsin_error_t *err);
bool segment_append(const segment_t *self, text_t bytes, tocsin_error_t *err);
// Not synced: the checkpoint says the same for as long as the segment lasts.
bool segment_note_committed(const segment_t *self, extent_t extent, tocsin_error_t *err);
bool segment_note_published(const segment_t *self, tocsin_error_t *err);
// Closes it too.
void segment_remove(const segment_t *self, const char *spool);

// Opens the spool's segments, in order, as far as they or `stored` say that they have committed. The rest are removed.
bool segments_recover(segments_t *self, const char *spool, segments_t stored, tocsin_error_t *err);

typedef struct {
    text_t rows;
    lake_target_t target;
    bool is_published;
} segment_view_t;

// Maps it until the arena is freed. `likely` is used if it is the schema that the segment has.
bool segment_view(const segment_t *self, const schema_t *likely, arena_t *arena, segment_view_t *view,
                  tocsin_error_t *err);
