// The Kafka side of the exactly-once protocol, which docs/exactly-once.md explains. Its calls block, on one thread.
//
// Any failure ends a session, and the next begins as a restarted job does: it fences the last producer, which decides
// its transaction, and then believes only the marker.
#pragma once

#include "operators/kafka/sink/ledger.h"
#include "operators/kafka/sink/marker.h"
#include "operators/kafka/sink/sender.h"

// The caller sets the first group of fields, and zeroes the rest.
typedef struct {
    sender_t sender; // Its spool is the batch to publish, whose first message has the number `ledger.published`.
    ledger_t ledger;
    int64_t run;
    bool (*must_quit)(void *owner); // The sender's owner.

    int64_t delivered;      // Messages that this run has published.
    int64_t in_doubt;       // How many more, if the last commit took effect.
    tocsin_error_t failure; // Set once no further session can succeed.

    kafka_client_t reader;
    bool has_marked; // Kafka has held a marker of this run's.
    bool was_fenced;
    bool is_in_transaction;
    int setbacks; // Since the last commit.
} session_t;

// After either of these returns false, end the session.
// Learns what was published, drops that from the batch, and writes a marker of its own.
bool session_begin(session_t *self);
// Publishes the batch in one transaction, and empties it. With an empty batch it renews the marker.
bool session_publish(session_t *self);
void session_end(session_t *self);
