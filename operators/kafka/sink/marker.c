#include "operators/kafka/sink/marker.h"

#include "runtime/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define SIGN "tocsin "
#define SIGN_AND_FORMAT SIGN "1"

enum { MARKER_SIZE = 96 };

bool marker_open_reader(kafka_client_t *reader, const kafka_sink_spec_t *spec, const char *node, tocsin_error_t *err) {
    // The level hides a warning for each of the producer's properties.
    static const kafka_setting_t settings[] = {{"log_level", "3", NULL}, {"retry.backoff.ms", "20", NULL}, {0}};
    rd_kafka_conf_t *conf = kafka_keys_configure(&spec->kafka, settings, err);
    if (!conf)
        return false;
    rd_kafka_conf_set(conf, "group.id", spec->transactional_id, NULL, 0);
    rd_kafka_conf_set(conf, "enable.auto.commit", "false", NULL, 0);
    rd_kafka_conf_set(conf, "isolation.level", "read_committed", NULL, 0);
    *reader = (kafka_client_t){0};
    return kafka_client_open(reader, RD_KAFKA_CONSUMER, conf, &spec->kafka, node, err);
}

static rd_kafka_resp_err_t parse(const rd_kafka_topic_partition_t *entry, marker_t *out) {
    char text[MARKER_SIZE] = {0};
    if (entry->metadata_size)
        memcpy(text, entry->metadata, entry->metadata_size < MARKER_SIZE ? entry->metadata_size : MARKER_SIZE - 1);
    *out = (marker_t){.offset = entry->offset < 0 ? 0 : entry->offset};
    if (entry->offset < 0 || strncmp(text, SIGN, strlen(SIGN)) != 0)
        return RD_KAFKA_RESP_ERR_NO_ERROR;
    if (strncmp(text, SIGN_AND_FORMAT " ", strlen(SIGN_AND_FORMAT " ")) != 0)
        return RD_KAFKA_RESP_ERR__BAD_MSG;
    char *rest = text + strlen(SIGN_AND_FORMAT);
    out->lineage = strtoll(rest, &rest, 10);
    out->run = strtoll(rest, &rest, 10);
    out->published = strtoll(rest, &rest, 10);
    return *rest || out->lineage <= 0 ? RD_KAFKA_RESP_ERR__BAD_MSG : RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_resp_err_t marker_read(kafka_client_t *reader, const kafka_sink_spec_t *spec, int timeout_ms, marker_t *out) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, spec->topic, 0);
    rd_kafka_resp_err_t code = rd_kafka_committed(reader->handle, list, timeout_ms);
    // An undecided transaction can show in the partition's error alone.
    code = code ? code : list->elems[0].err;
    code = code ? code : parse(&list->elems[0], out);
    rd_kafka_topic_partition_list_destroy(list);
    return code;
}

rd_kafka_error_t *marker_send(rd_kafka_t *producer, const kafka_sink_spec_t *spec, int timeout_ms, marker_t marker) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_t *entry = rd_kafka_topic_partition_list_add(list, spec->topic, 0);
    entry->offset = marker.offset;
    entry->metadata = memory_alloc(MARKER_SIZE); // The list frees it.
    entry->metadata_size =
        (size_t)snprintf(entry->metadata, MARKER_SIZE, SIGN_AND_FORMAT " %" PRId64 " %" PRId64 " %" PRId64,
                         marker.lineage, marker.run, marker.published);
    rd_kafka_consumer_group_metadata_t *group = rd_kafka_consumer_group_metadata_new(spec->transactional_id);
    rd_kafka_error_t *error = rd_kafka_send_offsets_to_transaction(producer, list, group, timeout_ms);
    rd_kafka_consumer_group_metadata_destroy(group);
    rd_kafka_topic_partition_list_destroy(list);
    return error;
}
