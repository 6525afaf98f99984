// A thread that publishes an exactly-once sink's messages, since librdkafka's transaction calls block.
#pragma once

#include "operators/kafka/sink/ledger.h"
#include "operators/kafka/sink/sender.h"

typedef struct publisher publisher_t;

typedef struct {
    // The marker has been checked against the ledger, and Kafka holds one of this run's. Only then is the rest valid.
    bool is_ready;
    int64_t published; // As in a ledger.
    int64_t delivered; // By this run.
    tocsin_error_t failure;
} publisher_news_t;

// With a shard it has that partition's transactional id, and takes no further step once the lease has lapsed.
publisher_t *publisher_new(const kafka_sink_spec_t *spec, const char *node, const shard_t *shard, ledger_t ledger,
                           tocsin_error_t *err);
// Waits a few seconds at most for the thread, which gives up on what it is doing. Does nothing if *self_p is NULL.
void publisher_destroy(publisher_t **self_p);
// Readable when there is news.
int publisher_descriptor(const publisher_t *self);
// Calls `refuse` for each message that was refused since the last time.
void publisher_hear(publisher_t *self, publisher_news_t *news, sender_refusal_t *refuse, void *owner);
// Copies the next `count` messages to publish from that position on, and returns the position after them.
int64_t publisher_give(publisher_t *self, const spool_t *spool, int64_t position, int64_t count);
