// Gives a spool's messages to a producer, and follows each until Kafka has acknowledged it or refused it for good. It
// never waits. One thread uses it.
#pragma once

#include "operators/kafka/client.h"
#include "operators/kafka/sink/spec.h"
#include "runtime/context.h"

// The start of a message that Kafka will never take, and why.
typedef void sender_refusal_t(void *owner, reject_reason_t reason, const char *why, text_t excerpt);

// It must not move while it is open. The caller sets the first group of fields, and zeroes the rest.
typedef struct {
    const kafka_sink_spec_t *spec;
    const char *node;
    spool_t *spool;
    sender_refusal_t *refuse;
    void *owner;
    const shard_t *shard; // Optional. Once its lease has lapsed, what librdkafka still holds is kept from Kafka.

    // What it has learnt of the topic, which outlasts a close.
    int64_t window;                      // The most bytes in flight, or 0: a larger batch was too large.
    int64_t refused_size, refused_until; // Of the last message that was too large.
    bool needs_keys;
    int64_t first_partition_end;

    kafka_client_t client;
    rd_kafka_topic_t *topic;
    int64_t settled, next;              // Positions: all before are acknowledged or refused; the next to send.
    int64_t settled_count, taken_count; // Of messages, for the caller to reset: all settled, and those acknowledged.
    int64_t in_flight;
    rd_kafka_resp_err_t fault; // The first failure that is not one message's own. Nothing is sent after it.

    // Kafka fails a whole batch for one message. Those that fail are sent again, once nothing is in flight.
    bool must_retry;
    uint64_t failed_partitions; // A bit for each, modulo 64.
    int64_t oversized_count, oversized_size, oversized_at;
} sender_t;

bool sender_open(sender_t *self, tocsin_error_t *err);
// What is in flight is dropped.
void sender_close(sender_t *self);
// Starts again at the spool's first message, to send all that were not refused. Nothing is in flight.
void sender_restart(sender_t *self);
// Sends what it can of what the spool has gained.
void sender_send(sender_t *self);
// Takes Kafka's answers, and then sends. In a transaction a retry is left to the caller, who must abort first.
void sender_serve(sender_t *self);
// Whether `fault` only says that the transaction has failed. The report of the cause may be still to come.
bool sender_awaits_cause(const sender_t *self);
// Sets the error for `fault`, or for what made librdkafka give up. Returns false.
bool sender_explain(const sender_t *self, tocsin_error_t *err);
