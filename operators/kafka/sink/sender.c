#include "operators/kafka/sink/sender.h"

#include "runtime/text/units.h"

#include <stdio.h>
#include <sys/socket.h>

enum { EXCERPT_SIZE = 1024 };

#define TOPIC_LIMIT "the topic's max.message.bytes"
// How long a size that the topic refused is not tried again. Its limit may be raised.
#define LIMIT_MEMORY (10 * SECOND)

static int64_t size_of(const spooled_t *message) {
    return (int64_t)message->key_size + message->value_size;
}

static bool is_compressed(const kafka_sink_spec_t *spec) {
    for (size_t i = 0; i < spec->kafka.properties.count; i++)
        if (strstr(spec->kafka.properties.names[i], "compression"))
            return true;
    return false;
}

static void refuse(sender_t *self, spooled_t *message, reject_reason_t reason, const char *why) {
    text_t value = spooled_value(message);
    message->state = SPOOLED_REFUSED;
    self->refuse(self->owner, reason, why, (text_t){value.data, value.size < EXCERPT_SIZE ? value.size : EXCERPT_SIZE});
}

static void refuse_oversized(sender_t *self, spooled_t *message, const char *limit) {
    char why[256];
    snprintf(why, sizeof why, "a message of %s is over %s", size_label(size_of(message)).text, limit);
    refuse(self, message, REJECT_TOO_LARGE, why);
}

bool sender_awaits_cause(const sender_t *self) {
    return self->fault == RD_KAFKA_RESP_ERR__PURGE_QUEUE || self->fault == RD_KAFKA_RESP_ERR__STATE;
}

static void note_fault(sender_t *self, rd_kafka_resp_err_t code) {
    if (!self->fault || sender_awaits_cause(self))
        self->fault = code;
}

static void on_report(rd_kafka_t *handle, const rd_kafka_message_t *report, void *opaque) {
    (void)handle;
    sender_t *self = ((kafka_client_t *)opaque)->owner;
    int64_t position = (int64_t)(intptr_t)report->_private;
    spooled_t *message = spool_at(self->spool, position);
    uint64_t partition = UINT64_C(1) << (report->partition & 63);
    self->in_flight--;
    if (!report->err) {
        message->state =
            self->failed_partitions & partition && message->has_key ? SPOOLED_OVERTOOK : SPOOLED_ACKNOWLEDGED;
        if (report->partition == 0 && report->offset >= 0)
            self->first_partition_end = report->offset + 1;
        return;
    }
    self->failed_partitions |= partition;
    if (report->err == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || report->err == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE) {
        self->must_retry = true;
        self->oversized_count++;
        self->oversized_size += spooled_span(message);
        self->oversized_at = position;
    } else if (report->err == RD_KAFKA_RESP_ERR_INVALID_RECORD && self->spec->key_count && !message->has_key) {
        self->must_retry = self->needs_keys = true;
    } else {
        note_fault(self, report->err);
    }
}

// When a frozen process wakes, librdkafka's threads would send their queues before those could be purged. They
// first need an answer from the broker, or a new connection, and at that point the socket is shut.
// NOLINTBEGIN(readability-function-size): the types are librdkafka's.
static rd_kafka_resp_err_t on_request(rd_kafka_t *handle, int socket, const char *broker, int32_t broker_id,
                                      int16_t key, int16_t version, int32_t number, size_t size, void *object) {
    (void)handle, (void)broker, (void)broker_id, (void)key, (void)version, (void)number, (void)size;
    const sender_t *self = object;
    if (socket >= 0 && shard_has_lapsed(self->shard))
        shutdown(socket, SHUT_RDWR);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t on_response(rd_kafka_t *handle, int socket, const char *broker, int32_t broker_id,
                                       int16_t key, int16_t version, int32_t number, size_t size, int64_t round_trip,
                                       rd_kafka_resp_err_t code, void *object) {
    (void)round_trip, (void)code;
    return on_request(handle, socket, broker, broker_id, key, version, number, size, object);
}
// NOLINTEND(readability-function-size)

// NOLINTNEXTLINE(readability-non-const-parameter): the type is librdkafka's.
static rd_kafka_resp_err_t on_new(rd_kafka_t *handle, const rd_kafka_conf_t *conf, void *object, char *why,
                                  size_t why_size) {
    (void)conf, (void)why, (void)why_size;
    rd_kafka_interceptor_add_on_request_sent(handle, "lease", on_request, object);
    return rd_kafka_interceptor_add_on_response_received(handle, "lease", on_response, object);
}

bool sender_open(sender_t *self, tocsin_error_t *err) {
    const kafka_sink_spec_t *spec = self->spec;
    rd_kafka_conf_t *conf = kafka_keys_configure(&spec->kafka, kafka_producer_settings, err);
    if (!conf)
        return false;
    if (spec->transactional_id)
        rd_kafka_conf_set(conf, "transactional.id", spec->transactional_id, NULL, 0);
    else if (!kafka_keys_property(&spec->kafka, "message.timeout.ms") &&
             !kafka_keys_property(&spec->kafka, "delivery.timeout.ms"))
        rd_kafka_conf_set(conf, "message.timeout.ms", "0", NULL, 0);
    rd_kafka_conf_set_dr_msg_cb(conf, on_report);
    if (self->shard)
        rd_kafka_conf_interceptor_add_on_new(conf, "lease", on_new, self);
    self->client = (kafka_client_t){.owner = self};
    if (!kafka_client_open(&self->client, RD_KAFKA_PRODUCER, conf, &spec->kafka, self->node, err))
        return false;
    // A topic that is known before the first connection is asked about with it.
    self->topic = rd_kafka_topic_new(self->client.handle, spec->topic, NULL);
    return self->topic ||
           tocsin_error_set(err, TOCSIN_ERROR_USAGE, "librdkafka refuses these 'properties' for a topic: %s",
                            rd_kafka_err2str(rd_kafka_last_error()));
}

void sender_close(sender_t *self) {
    if (self->topic) {
        rd_kafka_purge(self->client.handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
        rd_kafka_poll(self->client.handle, 0);
        rd_kafka_topic_destroy(self->topic);
    }
    kafka_client_close(&self->client);
    self->topic = NULL;
    self->in_flight = 0;
    self->fault = RD_KAFKA_RESP_ERR_NO_ERROR;
}

static void forget_failures(sender_t *self) {
    self->must_retry = false;
    self->failed_partitions = 0;
    self->oversized_count = self->oversized_size = 0;
}

void sender_restart(sender_t *self) {
    spool_t *spool = self->spool;
    for (int64_t at = spool->start; at < spool_end(spool); at += spooled_span(spool_at(spool, at)))
        if (spool_at(spool, at)->state != SPOOLED_REFUSED)
            spool_at(spool, at)->state = SPOOLED_WAITING;
    self->settled = self->next = spool->start;
    self->settled_count = self->taken_count = 0;
    forget_failures(self);
}

// False if it must be offered again.
static bool produce(sender_t *self, spooled_t *message) {
    if (self->needs_keys && !message->has_key) {
        refuse(self, message, REJECT_DELIVER, "its key is NULL, which a compacted topic does not take");
        return true;
    }
    if (self->refused_until && size_of(message) >= self->refused_size &&
        clock_read(CLOCK_MONOTONIC) < self->refused_until) {
        refuse_oversized(self, message, TOPIC_LIMIT);
        return true;
    }
    text_t key = spooled_key(message), value = spooled_value(message);
    void *position = (void *)(intptr_t)self->next; // NOLINT(performance-no-int-to-ptr): it is only handed back.
    if (rd_kafka_produce(self->topic, RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY, (void *)value.data, value.size,
                         key.data, key.size, position) == 0) {
        self->in_flight++;
        return true;
    }
    rd_kafka_resp_err_t code = rd_kafka_last_error();
    if (code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
        (code == RD_KAFKA_RESP_ERR__QUEUE_FULL && self->in_flight == 0)) {
        refuse_oversized(self, message,
                         code == RD_KAFKA_RESP_ERR__QUEUE_FULL ? "the property queue.buffering.max.kbytes"
                                                               : "the property message.max.bytes");
        return true;
    }
    if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL)
        note_fault(self, code);
    return false;
}

static void settle(sender_t *self) {
    while (self->settled < self->next) {
        const spooled_t *message = spool_at(self->spool, self->settled);
        if (message->state < SPOOLED_ACKNOWLEDGED)
            return;
        self->settled += spooled_span(message);
        self->settled_count++;
        self->taken_count += message->state == SPOOLED_ACKNOWLEDGED;
    }
}

void sender_send(sender_t *self) {
    if (shard_has_lapsed(self->shard))
        return;
    while (self->next < spool_end(self->spool) && !self->fault && !self->must_retry) {
        spooled_t *message = spool_at(self->spool, self->next);
        int64_t after = self->next + spooled_span(message);
        if (self->window && self->in_flight && after - self->settled > self->window)
            break;
        if (message->state == SPOOLED_WAITING && !produce(self, message))
            break;
        self->next = after;
    }
    settle(self);
}

// A message that was too large alone is at fault. Otherwise batches must be smaller, which in the end isolates it.
static void prepare_retry(sender_t *self) {
    bool is_alone = self->oversized_count == 1;
    if (is_alone) {
        spooled_t *culprit = spool_at(self->spool, self->oversized_at);
        refuse_oversized(self, culprit, TOPIC_LIMIT);
        self->refused_size = size_of(culprit);
        self->refused_until = is_compressed(self->spec) ? 0 : clock_read(CLOCK_MONOTONIC) + LIMIT_MEMORY;
    } else if (self->oversized_count) {
        if (!self->window)
            log_write(LOG_LEVEL_WARNING, self->node,
                      "topic %s refused a batch as too large, so rows now go in smaller ones; for full speed set the "
                      "property message.max.bytes to the topic's max.message.bytes",
                      self->spec->topic);
        self->window = (time_min(self->window ? self->window : INT64_MAX, self->oversized_size) + 1) / 2;
    }
    // What overtook a message that is to be sent again follows it again, so that each key ends with its latest.
    for (int64_t at = self->settled; at < self->next; at += spooled_span(spool_at(self->spool, at)))
        if (spool_at(self->spool, at)->state == SPOOLED_OVERTOOK)
            spool_at(self->spool, at)->state = is_alone && !self->needs_keys ? SPOOLED_ACKNOWLEDGED : SPOOLED_WAITING;
    self->next = self->settled;
    forget_failures(self);
    // The fault may be that of a message which shared a batch with the culprit. If not, it will come again.
    self->fault = self->spec->transactional_id ? RD_KAFKA_RESP_ERR__RETRY : RD_KAFKA_RESP_ERR_NO_ERROR;
}

void sender_serve(sender_t *self) {
    rd_kafka_poll(self->client.handle, 0);
    // One batch's reports come together.
    if (self->must_retry && (self->in_flight == 0 || self->spec->transactional_id))
        prepare_retry(self);
    sender_send(self);
}

bool sender_explain(const sender_t *self, tocsin_error_t *err) {
    bool lacks_key = self->fault == RD_KAFKA_RESP_ERR_INVALID_RECORD && !self->spec->key_count;
    return kafka_client_check(&self->client, err) &&
           tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot write to topic %s: %s%s", self->spec->topic,
                            rd_kafka_err2str(self->fault), lacks_key ? "; a compacted topic needs a 'key'" : "");
}
