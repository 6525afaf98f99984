// The marker: how many of a sink's messages Kafka holds. It is the metadata of an offset that each transaction commits,
// so it changes if and only if the transaction's messages become visible.
#pragma once

#include "operators/kafka/client.h"
#include "operators/kafka/sink/spec.h"

typedef struct {
    int64_t lineage; // 0 if there is no marker.
    int64_t run;     // Random: the process that wrote it.
    int64_t published;
    int64_t offset; // In the topic's first partition. It only keeps lag tools calm.
} marker_t;

// Opens the consumer that reads markers.
bool marker_open_reader(kafka_client_t *reader, const kafka_sink_spec_t *spec, const char *node, tocsin_error_t *err);
// Blocks. It has no answer while a transaction with a marker is undecided. RD_KAFKA_RESP_ERR__BAD_MSG is metadata that
// a newer release wrote.
rd_kafka_resp_err_t marker_read(kafka_client_t *reader, const kafka_sink_spec_t *spec, int timeout_ms, marker_t *out);
// Blocks. Adds it to the producer's transaction. The caller owns the error.
rd_kafka_error_t *marker_send(rd_kafka_t *producer, const kafka_sink_spec_t *spec, int timeout_ms, marker_t marker);
