// A message of a repartition topic: what one sender has for one partition, in order. See docs/stored-format.md.
#pragma once

#include "operators/kafka/hop/hop.h"
#include "runtime/pack.h"

// A first number above the last is no format: text, such as JSON, begins with one.
enum { ENVELOPE_FORMAT = 1, ENVELOPE_LAST_FORMAT = 8 };

typedef enum {
    ITEM_ROW,
    ITEM_INPUT,  // The rows that follow are from this partition of a source's topic.
    ITEM_TIME,   // The sender's watermark.
    ITEM_PULSE,  // The same, from a sender that is idle and has just been shown to have nothing unread.
    ITEM_ACTIVE, // It is idle no longer, or has just started.
    ITEM_ORIGIN,
    ITEM_OUTAGE,
    ITEM_RESUMPTION, // An origin with ORIGIN_RESUMED.
    ITEM_KINDS,
} item_kind_t;

// Where a direct hop's row came from. A sender's rows of one input and era are in the order of (offset, ordinal).
typedef struct {
    int64_t input;   // A hash of the topic and the partition.
    int64_t era;     // How often that input's offsets have started again.
    int64_t offset;  // -1 on a committed hop.
    int64_t ordinal; // Among the rows that one message gave.
} provenance_t;

// The columns that a hop carries. Members may be of different topologies, so a message names its own, by tags.
typedef struct {
    const schema_t *schema;
    int64_t *tags; // For each column of the schema.
    int *columns;
    size_t count;
} manifest_t;

manifest_t manifest_make(const hop_t *hop, arena_t *arena);

// Zeroed is empty.
typedef struct {
    buffer_t bytes;
    int64_t rows;
    int64_t time, arrival; // The last of each, which the next is relative to.
    provenance_t from;
} envelope_t;

void envelope_begin(envelope_t *self, const manifest_t *manifest, size_t sender);
void envelope_add_row(envelope_t *self, const manifest_t *manifest, const record_t *record, const provenance_t *from);
// Any item but a row or an input. `until` is an outage's.
void envelope_add_time(envelope_t *self, item_kind_t kind, int64_t time, int64_t until);

typedef struct {
    item_kind_t kind; // Never ITEM_INPUT.
    int64_t time, until;
    int64_t arrival;
    provenance_t from;
    value_t *row; // Lent until the next item.
} item_t;

// Zeroed is ready, once `manifest` is set.
typedef struct {
    const manifest_t *manifest;
    unpacker_t in;
    int64_t format, sender;
    int *targets; // For each column of the message: the schema's, or -1.
    size_t width;
    int lacking; // A column that is carried now but not by this message, or -1. It is NULL in each row.
    item_t item;
    arena_t arena, scratch;
} opener_t;

// False if it is damaged, or has a later `format`.
bool opener_begin(opener_t *self, text_t message);
// NULL at the end, or with `in.failed` set at damage.
const item_t *opener_next(opener_t *self);
void opener_free(opener_t *self);
