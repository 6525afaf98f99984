// The schema of a stream of JSON, kept up to date as it passes. Its memory follows the schema, not the stream.
#pragma once

#include "operators/formats/guess.h"
#include "operators/formats/json/frame.h"

// Zeroed, it has seen nothing.
typedef struct {
    arena_t arena;
    guess_t row;
    json_framer_t framer;
    int64_t offset; // In the stream: the end of the last record seen.
} drift_t;

// Takes in the whole records that it has not seen of `bytes`, which are padded and start at `offset` in the stream.
// Returns the schema of all so far, which lasts until the next call.
const schema_t *drift_observe(drift_t *self, const format_keys_t *keys, text_t bytes, int64_t offset, bool at_end);
void drift_free(drift_t *self);
