#include "operators/kafka/hop/carrier.h"

// A retry may repeat an envelope, which the receiver sees through. Idempotence would cost half a second at each start.
static const kafka_setting_t settings[] = {
    {"linger.ms", "0", NULL},
    {"message.timeout.ms", "0", NULL},
    {"retry.backoff.ms", "20", NULL},
    {"enable.sparse.connections", "false", NULL},
    {0},
};

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque) {
    (void)handle;
    carrier_t *self = ((kafka_client_t *)opaque)->owner;
    mailbag_t *bag = message->_private;
    if (message->err) {
        self->fault = self->fault ? self->fault : message->err;
        return;
    }
    bag->is_in_flight = false;
    self->delivered_rows += bag->envelopes->rows;
    self->delivered_bytes += mailbag_remove(bag);
}

bool carrier_open(carrier_t *self, const hop_t *hop, const char *node, tocsin_error_t *err) {
    rd_kafka_conf_t *conf = cluster_configure(hop->cluster, RD_KAFKA_PRODUCER, settings, err);
    if (!conf)
        return false;
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    self->client.owner = self;
    self->client.shares_properties = true;
    if (!kafka_client_open(&self->client, RD_KAFKA_PRODUCER, conf, &hop->cluster->kafka, node, err))
        return false;
    self->topic = rd_kafka_topic_new(self->client.handle, hop->topic, NULL);
    return self->topic || tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot write to the topic %s: %s", hop->topic,
                                           rd_kafka_err2str(rd_kafka_last_error()));
}

void carrier_close(carrier_t *self) {
    if (self->topic) {
        rd_kafka_purge(self->client.handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
        rd_kafka_poll(self->client.handle, 0);
        rd_kafka_topic_destroy(self->topic);
    }
    kafka_client_close(&self->client);
}

// librdkafka reads the envelope where it is, which stays put until the report.
static void send_first(carrier_t *self, size_t partition) {
    mailbag_t *bag = &self->bags[partition];
    const buffer_t *bytes = &bag->envelopes->bytes;
    bag->is_open &= bag->count > 1;
    bag->is_in_flight = true;
    if (rd_kafka_produce(self->topic, (int32_t)partition, 0, bytes->data, bytes->size, NULL, 0, bag) != 0)
        self->fault = rd_kafka_last_error();
}

bool carrier_work(carrier_t *self, tocsin_error_t *err) {
    rd_kafka_poll(self->client.handle, 0);
    for (size_t i = 0; i < self->bag_count && !self->fault; i++)
        if (self->bags[i].count && !self->bags[i].is_in_flight)
            send_first(self, i);
    return !self->fault || tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot write to the topic %s: %s",
                                            rd_kafka_topic_name(self->topic), rd_kafka_err2str(self->fault));
}
