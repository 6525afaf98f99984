// How a request reaches a receiver. A transport has one request at most under way to each address, and never blocks.
#pragma once

#include "runtime/context.h"

typedef struct delivery_spec delivery_spec_t;

typedef enum {
    ATTEMPT_DELIVERED,
    ATTEMPT_REFUSED,   // For good.
    ATTEMPT_THROTTLED, // The receiver is up, and took nothing.
    ATTEMPT_UNSENT,    // Nothing reached the receiver.
    ATTEMPT_FAILED,    // The receiver may or may not have acted on it.
} verdict_t;

typedef struct {
    verdict_t verdict;
    size_t rows_left;    // Of a delivered request: how many of its last rows were not taken.
    int64_t retry_after; // What the receiver asked for, or 0.
    char why[160];       // Never holds a secret, nor any text from the receiver.
} attempt_t;

typedef struct transport transport_t;

struct transport {
    // The body stays as it is until the attempt has been collected.
    void (*start)(transport_t *self, size_t address, text_t body);
    // Moves every request on, sets the context's watch, and says how soon to call again, or TIME_NEVER.
    int64_t (*work)(transport_t *self);
    // True once for each request, when it is over.
    bool (*collect)(transport_t *self, size_t address, attempt_t *attempt);
    // Abandons what is under way.
    void (*close)(transport_t *self);
};
