// Makes rows or dead letters of Kafka's messages, with the key, headers and position as hidden columns.
#pragma once

#include "operators/kafka/source/subscription.h"
#include "operators/sources/bundle.h"

typedef struct {
    source_t *source;
    bool keeps_tombstones;
    bundle_reader_t reader;
    buffer_t padded;
    buffer_t repaired;
    arena_t scratch; // For one message's columns.
} unwrapper_t;

// What `define` must ask for.
void unwrapper_define(connector_facts_t *facts);
// It must not move in memory until it is freed.
void unwrapper_init(unwrapper_t *self, source_t *source, bool keeps_tombstones);
void unwrapper_free(unwrapper_t *self);
void unwrapper_take(unwrapper_t *self, const fetched_t *fetched);
// Bytes as a STRING, which lasts until `scratch` is reset. NULL for a null pointer.
value_t unwrapper_string(unwrapper_t *self, const void *data, size_t size);
// Decodes a message's value, with the hidden columns as they stand.
void unwrapper_decode(unwrapper_t *self, text_t value, text_t partition, int64_t offset, track_t *track);
