// What a sender has for one partition: full envelopes in order, and then one that is being filled.
#pragma once

#include "operators/kafka/hop/envelope.h"

// Zeroed is empty, once `told` is set.
typedef struct {
    envelope_t *envelopes; // Those after `count` keep their memory for later.
    size_t count, capacity;
    bool is_open;    // The last one takes more.
    int64_t told;    // The last watermark that was put in.
    int64_t removed; // Envelopes, ever.
    int64_t owed;    // What that must reach before the epoch under way may commit.
    bool is_in_flight;
} mailbag_t;

// The envelope to add to. It is lent until the next call.
envelope_t *mailbag_open(mailbag_t *self, const manifest_t *manifest, size_t sender);
// Removes the first, and returns its size.
size_t mailbag_remove(mailbag_t *self);
void mailbag_free(mailbag_t *self);
