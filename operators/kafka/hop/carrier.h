// Takes a direct hop's envelopes to Kafka. Each partition has one in flight at most, so that no retry can reorder them
// and rows share an envelope only while they would wait anyway. It never blocks.
#pragma once

#include "operators/kafka/client.h"
#include "operators/kafka/hop/mailbag.h"

// It must not move while it is open. Zeroed is closed.
typedef struct {
    kafka_client_t client;
    rd_kafka_topic_t *topic;
    mailbag_t *bags; // For each partition.
    size_t bag_count;
    size_t delivered_bytes; // For the caller to take from.
    int64_t delivered_rows; // Likewise.
    rd_kafka_resp_err_t fault;
} carrier_t;

bool carrier_open(carrier_t *self, const hop_t *hop, const char *node, tocsin_error_t *err);
// What is in flight is dropped.
void carrier_close(carrier_t *self);
// Removes from the bags what Kafka has acknowledged, and sends what is next. False if Kafka refuses for good.
bool carrier_work(carrier_t *self, tocsin_error_t *err);
