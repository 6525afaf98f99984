#include "operators/kafka/cluster/spec.h"

#include <inttypes.h>
#include <stdio.h>

#define OWN "the cluster sets it"

const kafka_setting_t cluster_reserved_settings[] = {
    {"group.id", NULL, "use the key 'group'"},
    {"session.timeout.ms", NULL, "use the key 'session_timeout'"},
    {"message.max.bytes", NULL, "use the key 'max_message'"},
    {"group.protocol", NULL, OWN},
    {"partition.assignment.strategy", NULL, OWN},
    {"max.poll.interval.ms", NULL, OWN},
    {"transactional.id", NULL, OWN},
    {"enable.idempotence", NULL, OWN},
    {"acks", NULL, OWN},
    {"request.required.acks", NULL, OWN},
    {"delivery.report.only.error", NULL, OWN},
    {"isolation.level", NULL, OWN},
    {"auto.offset.reset", NULL, OWN},
    {"enable.auto.commit", NULL, OWN},
    {"auto.commit.enable", NULL, OWN},
    {"enable.auto.offset.store", NULL, OWN},
    {"enable.partition.eof", NULL, OWN},
    {"allow.auto.create.topics", NULL, OWN},
    {0},
};

rd_kafka_conf_t *cluster_configure(const cluster_spec_t *self, rd_kafka_type_t type, const kafka_setting_t *settings,
                                   tocsin_error_t *err) {
    rd_kafka_conf_t *conf = kafka_keys_configure(&self->kafka, settings, err);
    if (!conf)
        return NULL;
    char size[24];
    snprintf(size, sizeof size, "%" PRId64, self->max_message);
    // A consumer's limit on one fetch follows this, and a broker sends the first batch whatever its size.
    if (type == RD_KAFKA_PRODUCER)
        rd_kafka_conf_set(conf, "message.max.bytes", size, NULL, 0);
    rd_kafka_conf_set(conf, "allow.auto.create.topics", "false", NULL, 0);
    return conf;
}

bool cluster_open_client(const cluster_spec_t *self, kafka_client_t *client, rd_kafka_type_t type,
                         rd_kafka_conf_t *conf, tocsin_error_t *err) {
    client->shares_properties = true;
    return conf && kafka_client_open(client, type, conf, &self->kafka, NULL, err);
}

bool cluster_is_denial(rd_kafka_resp_err_t code) {
    return code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION;
}
