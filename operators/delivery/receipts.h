// What became of an alert at an HTTP or exec sink, for `tocsin why`. These functions run on the sink's actor.
#pragma once

#include "operators/delivery/transport.h"

typedef enum {
    RECEIPT_UNKNOWN, // It is on its way to the sink, or left it in an earlier run or many rows ago.
    RECEIPT_QUEUED,
    RECEIPT_DELIVERED,
    RECEIPT_DELIVERED_BEFORE, // By an earlier run.
    RECEIPT_DIGESTED,
    RECEIPT_REFUSED,
    RECEIPT_DROPPED,
    RECEIPT_KINDS,
} receipt_kind_t;

typedef struct {
    uint64_t print;
    int64_t at; // By the wall clock.
    receipt_kind_t kind;
} receipt_t;

static inline bool receipt_is_timed(const receipt_t *self) {
    return self->kind != RECEIPT_UNKNOWN && self->kind != RECEIPT_DELIVERED_BEFORE;
}

// Start with it zeroed.
typedef struct {
    receipt_t firing, resolution;
    int64_t cursor;
    int64_t failures;     // In a row, of the address that has had most.
    int64_t retry_at;     // Of that address.
    attempt_t last_fault; // The sink's last attempt that did not deliver. Its `why` is empty if there was none.
} tracing_t;

// Searches one slice of the queue of a courier_operator's instance. False once the tracing is whole.
bool courier_trace(void *instance, text_t id, bool has_resolved, tracing_t *tracing);
