// Input that has come whole: a datagram, a message, a request's body, or some records of a connection.
#pragma once

#include "operators/sources/connector.h"

// Journals store these numbers.
typedef enum {
    BUNDLE_MESSAGE,   // One record. In JSON and MessagePack it may be several.
    BUNDLE_STREAM,    // Records as a file would hold them.
    BUNDLE_OVERSIZED, // The start of a record that was too large to receive.
    BUNDLE_KIND_COUNT,
} bundle_kind_t;

typedef struct {
    bundle_kind_t kind;
    int64_t arrival;
    text_t peer;
    text_t context; // Of a stream that goes on from an earlier one: what its decoder had learnt.
    text_t bytes;   // FORMAT_PADDING more can be read.
} bundle_t;

// What became of a bundle's records.
typedef struct {
    int64_t accepted, refused;
    char error[256]; // Of the first that was refused.
} bundle_tally_t;

typedef struct {
    fitting_t fitting; // First, so that it can find the reader.
    source_t *source;
    const format_t *format;
    void *decoder; // Of messages.
    decoding_t decoding;
    arena_t scratch;

    int64_t offset; // The caller may set it: where the next bundle is in the log that its peer names. Else -1.
    const bundle_t *bundle;
    track_t *track;
    bundle_tally_t tally; // Of the last bundle.
} bundle_reader_t;

// It must not move in memory until it is freed.
void bundle_reader_init(bundle_reader_t *self, source_t *source);
void bundle_reader_free(bundle_reader_t *self);
// Makes a row or a dead letter of every record, without yielding, so that no checkpoint falls inside a bundle.
void bundle_read(bundle_reader_t *self, const bundle_t *bundle, track_t *track);
