// Private to this folder: the operator behind every HTTP and exec sink.
//
// Rows join one queue. Each address has a run of its own through it, with one request under way at most, so order is
// kept. A request is made up afresh for each attempt: rows may have gone stale or been dropped since the last.
#pragma once

#include "operators/delivery/delivery.h"
#include "operators/delivery/firing.h"
#include "operators/delivery/journal.h"
#include "operators/delivery/receipts.h"
#include "operators/delivery/stale.h"
#include "runtime/log.h"

typedef enum { CARGO_NONE, CARGO_ROWS, CARGO_DIGEST, CARGO_REMINDERS } cargo_t;

typedef struct {
    size_t index;
    int64_t cursor;       // Every parcel before this is gone, done with or put aside.
    int64_t singly_until; // Parcels before this go one to a request, to find out which of a batch was refused.

    cargo_t cargo; // Of the request under way.
    numbers_t numbers;
    numbers_t prints; // Of the same parcels.
    bool was_untried; // Its first parcel had not been tried before.
    buffer_t body;

    int64_t failures; // In a row.
    int64_t retry_at;
    int64_t paced_until; // When the requests so far would have ended, each taking `pace`.
    int64_t down_since;  // TIME_NEVER while it is up.

    round_t round;
    int64_t next_round_at;
    bool has_reminded; // With its last request.
} address_t;

typedef struct {
    const delivery_spec_t *spec;
    const plan_node_t *node;
    context_t *ctx;
    vitals_t *vitals;
    transport_t *transport;
    address_t *addresses;

    queue_t queue;
    int64_t drop_from; // Parcels before this are gone or under way.
    journal_t journal;
    stale_t stale;
    state_table_t *firing; // NULL without `resend`.
    lineage_t lineage;     // Of those.
    uint64_t run;          // Random, and new for each run.

    receipt_t *receipts;  // NULL until the first.
    size_t receipt_count; // Ever noted.
    attempt_t last_fault;

    arena_t scratch;
    buffer_t encoded;
    log_limit_t drop_limit, answer_limit;
    bool has_started;
    bool has_news; // Rows have come since the addresses last looked.
    bool has_ended;
    bool has_handed_over; // Its queue is stored for the partition's next owner, who would repeat what it sent now.
    bool has_warned_full;
} courier_t;

static inline bool courier_is_full(const courier_t *self) {
    return self->queue.bytes >= self->spec->keys.max_queue;
}

static inline bool address_is_down(const address_t *self) {
    return self->down_since != TIME_NEVER;
}

// Starts the next request of an idle address if one is due, or else says when to ask again.
int64_t courier_dispatch(courier_t *self, address_t *address, int64_t now);
// Acts on how the request under way ended.
void courier_settle(courier_t *self, address_t *address, const attempt_t *attempt, int64_t now);
// Remembers what became of a row, before it is marked as delivered.
void courier_note_receipt(courier_t *self, const parcel_t *parcel, receipt_kind_t kind);
// Writes to the journal the rows that the request delivered, and gives their count. It touches no table.
size_t courier_note_delivery(courier_t *self, const address_t *address, const attempt_t *attempt);
