// A Kafka sink whose keys have been checked, and how it makes a message of a row.
#pragma once

#include "operators/formats/format.h"
#include "operators/kafka/keys.h"
#include "operators/kafka/sink/spool.h"
#include "runtime/operator.h"

typedef struct {
    kafka_keys_t kafka;
    const char *brokers; // For messages.
    const char *topic;
    const schema_t *schema;
    const format_t *format;
    const int *key_columns;
    size_t key_count;
    int64_t max_pending;
    const char *transactional_id; // NULL unless it is exactly-once. It also names the group that holds the marker.
    bool resends_in_doubt;
} kafka_sink_spec_t;

extern const kafka_setting_t kafka_producer_settings[];
extern const operator_t kafka_eager_operator, kafka_staged_operator;

// `scratch` is overwritten.
void kafka_sink_encode(const kafka_sink_spec_t *spec, const value_t *row, buffer_t *scratch, spool_t *spool);
