#include "operators/kafka/cluster/internal_topics.h"

#include "runtime/memory.h"
#include "runtime/time/clock.h"

#include <inttypes.h>
#include <stdlib.h>

enum { SLICE_MS = 100, GREETING_MS = 1000, PATIENCE_MS = 10000, LEAST_SEGMENT = 64 << 20 };
#define QUIET_WAIT (2 * SECOND)
#define WARNING_PAUSE (30 * SECOND)

typedef struct {
    const char *name;
    const char *value;
    enum { ADVISED, EXACTLY, AT_LEAST } need;
    const char *least; // If less than `value` will do.
} topic_setting_t;

// A step that returns false has either failed for good, with `err` set, or left in `obstacle` what to wait for.
typedef struct {
    const cluster_spec_t *spec;
    const atomic_int *must_stop;
    kafka_client_t client;
    kafka_client_t *input_clients;
    arena_t arena; // Of one attempt.
    const char *obstacle;
    cluster_shape_t shape;
    tocsin_error_t *err;
} preparation_t;

static bool wait_for(preparation_t *self, const char *obstacle) {
    self->obstacle = obstacle;
    return false;
}

static const topic_setting_t *settings_of(preparation_t *self, const char *topic) {
    int64_t largest = self->spec->max_message;
    const char *message = arena_printf(&self->arena, "%" PRId64, largest);
    const char *segment = arena_printf(&self->arena, "%" PRId64, time_max(2 * largest, LEAST_SEGMENT));
    const topic_setting_t changelog[] = {
        {"cleanup.policy", "compact", EXACTLY, NULL},   {"delete.retention.ms", "86400000", AT_LEAST, "3600000"},
        {"max.message.bytes", message, AT_LEAST, NULL}, {"segment.bytes", segment, ADVISED, NULL},
        {"segment.ms", "3600000", ADVISED, NULL},       {0}};
    const topic_setting_t hop[] = {
        {"cleanup.policy", "delete", EXACTLY, NULL},    {"retention.ms", "-1", EXACTLY, NULL},
        {"retention.bytes", "-1", EXACTLY, NULL},       {"message.timestamp.type", "LogAppendTime", EXACTLY, NULL},
        {"max.message.bytes", message, AT_LEAST, NULL}, {"segment.bytes", segment, ADVISED, NULL},
        {"segment.ms", "3600000", ADVISED, NULL},       {0}};
    return topic == self->spec->changelog ? arena_copy(&self->arena, changelog, sizeof changelog)
                                          : arena_copy(&self->arena, hop, sizeof hop);
}

static void release_metadata(void *metadata) {
    rd_kafka_metadata_destroy(metadata);
}

static const rd_kafka_metadata_t *list_topics(preparation_t *self, kafka_client_t *client) {
    // The first question is a small one, so that a stop is soon heard while Kafka is away.
    const rd_kafka_metadata_t *metadata = NULL;
    for (int all = 0; all <= 1; all++) {
        rd_kafka_resp_err_t code =
            rd_kafka_metadata(client->handle, all, NULL, &metadata, all ? PATIENCE_MS : GREETING_MS);
        rd_kafka_poll(client->handle, 0);
        if (code) {
            wait_for(self, arena_printf(&self->arena, "cannot reach Kafka at %s",
                                        kafka_keys_brokers(client->keys, &self->arena)));
            return NULL;
        }
        arena_defer(&self->arena, release_metadata, (void *)metadata);
    }
    return metadata;
}

// 0 if it is not there.
static size_t partitions_of(const rd_kafka_metadata_t *metadata, const char *topic) {
    for (int i = 0; i < metadata->topic_cnt; i++)
        if (strcmp(metadata->topics[i].topic, topic) == 0)
            return (size_t)metadata->topics[i].partition_cnt;
    return 0;
}

static const rd_kafka_metadata_t *list_input(preparation_t *self, size_t index) {
    const cluster_input_t *input = &self->spec->inputs[index];
    kafka_client_t *client = &self->input_clients[index];
    if (!client->handle) {
        client->shares_properties = true;
        rd_kafka_conf_t *conf = kafka_keys_configure(input->kafka, (kafka_setting_t[]){{0}}, self->err);
        if (!conf || !kafka_client_open(client, RD_KAFKA_CONSUMER, conf, input->kafka, input->name, self->err))
            return NULL;
    }
    return list_topics(self, client);
}

static bool count_from_inputs(preparation_t *self) {
    size_t most = 0;
    for (size_t i = 0; i < self->spec->input_count; i++) {
        const rd_kafka_metadata_t *metadata = list_input(self, i);
        if (!metadata)
            return false;
        for (const rd_kafka_metadata_topic_t *topic = metadata->topics; topic < metadata->topics + metadata->topic_cnt;
             topic++)
            if (topics_find(self->spec->inputs[i].topics, topic->topic) >= 0 && (size_t)topic->partition_cnt > most)
                most = (size_t)topic->partition_cnt;
    }
    self->shape.partitions = most < CLUSTER_MOST_PARTITIONS ? most : CLUSTER_MOST_PARTITIONS;
    return most || wait_for(self, "no source's topic exists yet, and without `partitions` under [cluster] they decide "
                                  "how many the job has");
}

static bool settle_count(preparation_t *self, size_t existing) {
    const cluster_spec_t *spec = self->spec;
    bool is_set = spec->partitions != OPTION_UNSET;
    if (existing > CLUSTER_MOST_PARTITIONS)
        return tocsin_error_set(self->err, TOCSIN_ERROR_USAGE, "the topic %s has %zu partitions, and a job at most %d",
                                spec->changelog, existing, CLUSTER_MOST_PARTITIONS);
    if (existing && is_set && existing != (size_t)spec->partitions)
        return tocsin_error_set(self->err, TOCSIN_ERROR_USAGE,
                                "[cluster] has partitions = %" PRId64 ", but the topic %s has %zu. The number cannot "
                                "change, since it decides where each key's state lies: set it to %zu, or start afresh "
                                "under another `group`",
                                spec->partitions, spec->changelog, existing, existing);
    self->shape.partitions = existing || !is_set ? existing : (size_t)spec->partitions;
    return self->shape.partitions || count_from_inputs(self);
}

static bool check_declared_keys(preparation_t *self, size_t index) {
    const cluster_input_t *input = &self->spec->inputs[index];
    const rd_kafka_metadata_t *metadata = list_input(self, index);
    for (int i = 0; metadata && i < metadata->topic_cnt; i++) {
        const rd_kafka_metadata_topic_t *topic = &metadata->topics[i];
        if (topic->partition_cnt && (size_t)topic->partition_cnt != self->shape.partitions &&
            topics_find(input->topics, topic->topic) >= 0)
            return tocsin_error_set(self->err, TOCSIN_ERROR_USAGE,
                                    "source '%s' declares a `key`, so its topic %s must have the job's %zu partitions, "
                                    "but it has %d. Remove `key` to have its rows repartitioned",
                                    input->name, topic->topic, self->shape.partitions, topic->partition_cnt);
    }
    return metadata != NULL;
}

static bool is_refusal(rd_kafka_resp_err_t code) {
    return cluster_is_denial(code) || code == RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR ||
           code == RD_KAFKA_RESP_ERR_INVALID_PARTITIONS || code == RD_KAFKA_RESP_ERR_INVALID_CONFIG ||
           code == RD_KAFKA_RESP_ERR_POLICY_VIOLATION || code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION ||
           code == RD_KAFKA_RESP_ERR_INVALID_REQUEST;
}

static bool suffer(preparation_t *self, const char *verb, const char *topic, rd_kafka_resp_err_t code,
                   const char *reason) {
    buffer_t words = {0};
    buffer_printf(&words, "cannot %s the topic %s: ", verb, topic);
    kafka_keys_redact(&self->spec->kafka, reason && *reason ? reason : rd_kafka_err2str(code), &words);
    const char *message = arena_take_string(&self->arena, &words);
    return is_refusal(code) ? tocsin_error_set(self->err, TOCSIN_ERROR_RUN, "%s", message) : wait_for(self, message);
}

static void release_event(void *event) {
    rd_kafka_event_destroy(event);
}

// Takes the queue. librdkafka's own timeout ends the wait if nothing else does.
static rd_kafka_event_t *await_answer(preparation_t *self, rd_kafka_queue_t *queue, const char *verb,
                                      const char *topic) {
    rd_kafka_event_t *answer = NULL;
    while (!answer && !*self->must_stop)
        answer = rd_kafka_queue_poll(queue, SLICE_MS);
    rd_kafka_queue_destroy(queue);
    if (!answer)
        return NULL;
    arena_defer(&self->arena, release_event, answer);
    if (!rd_kafka_event_error(answer))
        return answer;
    suffer(self, verb, topic, rd_kafka_event_error(answer), rd_kafka_event_error_string(answer));
    return NULL;
}

static bool create_topic(preparation_t *self, const char *topic) {
    char reason[256];
    int replication = self->spec->replication == OPTION_UNSET ? -1 : (int)self->spec->replication;
    rd_kafka_NewTopic_t *order =
        rd_kafka_NewTopic_new(topic, (int)self->shape.partitions, replication, reason, sizeof reason);
    if (!order)
        return suffer(self, "create", topic, RD_KAFKA_RESP_ERR_INVALID_REQUEST, reason);
    for (const topic_setting_t *setting = settings_of(self, topic); setting->name; setting++)
        rd_kafka_NewTopic_set_config(order, setting->name, setting->value);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(self->client.handle);
    rd_kafka_CreateTopics(self->client.handle, &order, 1, NULL, queue);
    rd_kafka_NewTopic_destroy(order);
    rd_kafka_event_t *answer = await_answer(self, queue, "create", topic);
    if (!answer)
        return false;
    size_t count = 0;
    const rd_kafka_topic_result_t **results =
        rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(answer), &count);
    rd_kafka_resp_err_t code = count ? rd_kafka_topic_result_error(results[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
    if (!code)
        log_write(LOG_LEVEL_INFO, NULL, "created the topic %s (partitions: %zu)", topic, self->shape.partitions);
    return !code || code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS ||
           suffer(self, "create", topic, code, count ? rd_kafka_topic_result_error_string(results[0]) : NULL);
}

static bool check_setting(preparation_t *self, const char *topic, const topic_setting_t *setting, const char *found) {
    const char *wanted = setting->least ? setting->least : setting->value;
    int64_t number = strtoll(found, NULL, 10);
    if (strcmp(setting->name, "delete.retention.ms") == 0)
        self->shape.tombstone_life = time_min(number, 365 * DAY / MILLISECOND) * MILLISECOND;
    if (setting->need == EXACTLY ? strcmp(found, wanted) == 0 : number >= strtoll(wanted, NULL, 10))
        return true;
    return tocsin_error_set(self->err, TOCSIN_ERROR_USAGE,
                            "the topic %s has %s=%s, and the job needs %s%s. Alter the topic's setting", topic,
                            setting->name, found, setting->need == AT_LEAST ? "at least " : "", wanted);
}

static bool check_settings(preparation_t *self, const char *topic) {
    rd_kafka_ConfigResource_t *question = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(self->client.handle);
    rd_kafka_DescribeConfigs(self->client.handle, &question, 1, NULL, queue);
    rd_kafka_ConfigResource_destroy(question);
    const char *verb = "read the settings of";
    rd_kafka_event_t *answer = await_answer(self, queue, verb, topic);
    if (!answer)
        return false;
    size_t count = 0;
    const rd_kafka_ConfigResource_t **resources =
        rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(answer), &count);
    rd_kafka_resp_err_t code = count ? rd_kafka_ConfigResource_error(resources[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
    if (code)
        return suffer(self, verb, topic, code, NULL);
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resources[0], &count);
    for (const topic_setting_t *setting = settings_of(self, topic); setting->name; setting++) {
        for (size_t i = 0; setting->need != ADVISED && i < count; i++) {
            const char *found = rd_kafka_ConfigEntry_value(entries[i]);
            if (found && strcmp(rd_kafka_ConfigEntry_name(entries[i]), setting->name) == 0 &&
                !check_setting(self, topic, setting, found))
                return false;
        }
    }
    return true;
}

static bool check_topic(preparation_t *self, const char *topic, size_t partitions) {
    if (partitions == self->shape.partitions)
        return check_settings(self, topic);
    return tocsin_error_set(self->err, TOCSIN_ERROR_USAGE, "the topic %s has %zu partitions, and the job needs %zu",
                            topic, partitions, self->shape.partitions);
}

static bool attempt(preparation_t *self) {
    const cluster_spec_t *spec = self->spec;
    const rd_kafka_metadata_t *metadata = list_topics(self, &self->client);
    size_t existing = metadata ? partitions_of(metadata, spec->changelog) : 0;
    if (!metadata || !settle_count(self, existing))
        return false;
    for (size_t i = 0; i < spec->input_count; i++)
        if (spec->inputs[i].declares_key && !check_declared_keys(self, i))
            return false;
    // Another member may be first, with another count. So the rest waits until the changelog's has been read back.
    const char *unlisted = "Kafka does not list an internal topic that it has created";
    if (!existing)
        return create_topic(self, spec->changelog) && wait_for(self, unlisted);
    bool ok = check_topic(self, spec->changelog, existing);
    bool is_whole = true;
    for (size_t i = 0; ok && i < spec->hops.count; i++) {
        size_t partitions = partitions_of(metadata, spec->hops.items[i]);
        ok = partitions ? check_topic(self, spec->hops.items[i], partitions) : create_topic(self, spec->hops.items[i]);
        is_whole &= partitions > 0;
    }
    return ok && (is_whole || wait_for(self, unlisted));
}

static bool persist(preparation_t *self) {
    int64_t began_at = clock_read(CLOCK_MONOTONIC);
    int64_t warn_at = began_at + QUIET_WAIT;
    while (!*self->must_stop) {
        self->obstacle = NULL;
        arena_reset(&self->arena);
        if (attempt(self))
            return true;
        if (!self->obstacle)
            return false;
        int64_t now = clock_read(CLOCK_MONOTONIC);
        if (now >= warn_at) {
            log_write(LOG_LEVEL_WARNING, NULL, "waiting to join the cluster: %s", self->obstacle);
            warn_at = now + WARNING_PAUSE;
        }
        rd_kafka_poll(self->client.handle, now - began_at < QUIET_WAIT ? SLICE_MS / 2 : 5 * SLICE_MS);
    }
    return false;
}

bool internal_topics_prepare(const cluster_spec_t *spec, const atomic_int *must_stop, cluster_shape_t *shape,
                             tocsin_error_t *err) {
    preparation_t self = {.spec = spec, .must_stop = must_stop, .shape.tombstone_life = DAY, .err = err};
    err->code = TOCSIN_OK;
    self.input_clients = memory_zalloc(spec->input_count + 1, sizeof *self.input_clients);
    rd_kafka_conf_t *conf = cluster_configure(spec, RD_KAFKA_PRODUCER, (kafka_setting_t[]){{0}}, err);
    bool ok = cluster_open_client(spec, &self.client, RD_KAFKA_PRODUCER, conf, err) && persist(&self);
    *shape = self.shape;
    arena_free(&self.arena);
    for (size_t i = 0; i < spec->input_count; i++)
        kafka_client_close(&self.input_clients[i]);
    free(self.input_clients);
    kafka_client_close(&self.client);
    return ok;
}
