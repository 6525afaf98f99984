// The cluster benchmarks' Kafka client. cluster_driver BROKERS TOPIC PARTITIONS, and then one of:
//   create
//   count                              prints the sum of the partitions' end offsets
//   read                               prints each message after the time at which it came, until it is killed
//   send FIRST COUNT RATE KEYS PLACES  prints how many it sent, which SIGTERM cuts short. RATE 0 is at full speed
// Event N has key number N % KEYS. PLACES is a list of partitions, such as 0,0,1, in which the keys lie in turn.
#include "driver.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PLACES = 1024, EVENTS_PER_MS = 100, KEY_SIZE = 16 };

#define FIRST_EVENT_MS INT64_C(1700000000000)

typedef struct {
    const char *brokers, *topic;
    int32_t partitions;
} target_t;

static volatile sig_atomic_t is_stopping;

static void stop(int signal_number) {
    (void)signal_number;
    is_stopping = 1;
}

static void create_topic(const target_t *target) {
    char fault[256];
    rd_kafka_t *client = open_producer(target->brokers, "0");
    rd_kafka_NewTopic_t *topic = rd_kafka_NewTopic_new(target->topic, target->partitions, 1, fault, sizeof fault);
    require(topic, fault);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
    rd_kafka_CreateTopics(client, &topic, 1, NULL, queue);
    rd_kafka_event_t *answer = rd_kafka_queue_poll(queue, PATIENCE_MS);
    require(answer && !rd_kafka_event_error(answer), "the broker does not answer");
    size_t count = 0;
    const rd_kafka_topic_result_t **results =
        rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(answer), &count);
    require(count == 1 && !rd_kafka_topic_result_error(results[0]), "the broker does not create the topic");
}

static void count_messages(const target_t *target) {
    rd_kafka_t *client = open_producer(target->brokers, "0");
    int64_t total = 0, low = 0, end = 0;
    for (int32_t i = 0; i < target->partitions; i++, total += end)
        require(!rd_kafka_query_watermark_offsets(client, target->topic, i, &low, &end, PATIENCE_MS),
                "the broker does not say where the topic ends");
    printf("%" PRId64 "\n", total);
}

static void read_messages(const target_t *target) {
    rd_kafka_t *client = open_consumer(target->brokers);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, target->topic, NULL);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
    for (int32_t i = 0; i < target->partitions; i++)
        require(!rd_kafka_consume_start_queue(topic, i, 0, queue), "cannot read the topic");
    for (;;) {
        rd_kafka_message_t *message = rd_kafka_consume_queue(queue, 0);
        if (!message) {
            fflush(stdout);
            message = rd_kafka_consume_queue(queue, -1);
        }
        require(message, "cannot read the topic");
        require(!message->err, rd_kafka_err2str(message->err));
        printf("%" PRId64 " %.*s\n", now(), (int)message->len, (const char *)message->payload);
        rd_kafka_message_destroy(message);
    }
}

// Keys are scattered, so no store meets them in order. The last three letters steer Java's partitioner to `place`.
static size_t spell_key(char key[static KEY_SIZE], int64_t number, int32_t place, int32_t partitions) {
    size_t size = (size_t)snprintf(key, KEY_SIZE, "%08" PRIx32 "aaa", (uint32_t)number * UINT32_C(2654435761));
    for (unsigned salt = 1; rd_kafka_msg_partitioner_murmur2(NULL, key, size, partitions, NULL, NULL) != place;
         salt++) {
        require(salt < 1U << 12U, "no key lies in that partition");
        for (unsigned i = 0; i < 3; i++)
            key[size - 1 - i] = (char)('a' + ((salt >> (4 * i)) & 15U));
    }
    return size;
}

static void send_events(const target_t *target, char **words) {
    int64_t first = strtoll(words[0], NULL, 10), count = strtoll(words[1], NULL, 10);
    int64_t rate = strtoll(words[2], NULL, 10), keys = strtoll(words[3], NULL, 10), place_count = 0;
    int32_t places[MOST_PLACES];
    for (char *at = words[4]; *at && place_count < MOST_PLACES; at += *at != 0)
        places[place_count++] = (int32_t)strtol(at, &at, 10);
    require(keys > 0 && place_count > 0 && rate >= 0, "KEYS must be positive, and PLACES a list");
    signal(SIGTERM, stop);
    bool is_bulk = !rate || rate > 10000;
    rd_kafka_t *client = open_producer(target->brokers, is_bulk ? "20" : "0");
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, target->topic, NULL);
    const rd_kafka_metadata_t *metadata = NULL;
    require(!rd_kafka_metadata(client, false, topic, &metadata, PATIENCE_MS), "the broker does not answer");
    int64_t sent = 0;
    for (int64_t start = now(); sent < count && !is_stopping; sent++) {
        // An event carries the time at which it was due, so the driver's own lateness counts.
        int64_t id = first + sent, due = start + (rate ? sent * SECOND / rate : 0);
        if (due > now())
            sleep_until(is_bulk ? due + MILLISECOND : due);
        char key[KEY_SIZE], value[160];
        size_t key_size = spell_key(key, id % keys, places[id % keys % place_count], target->partitions);
        int size =
            snprintf(value, sizeof value, "{\"id\":%" PRId64 ",\"key\":\"%s\",\"sent\":%" PRId64 ",\"ts\":%" PRId64 "}",
                     id, key, due, FIRST_EVENT_MS + id / EVENTS_PER_MS);
        require(!rd_kafka_produce(topic, RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY | RD_KAFKA_MSG_F_BLOCK, value,
                                  (size_t)size, key, key_size, NULL),
                "cannot send an event");
    }
    require(!rd_kafka_flush(client, PATIENCE_MS), "the broker does not take the events");
    printf("%" PRId64 "\n", sent);
}

int main(int argc, char **argv) {
    const char *usage = "usage: cluster_driver BROKERS TOPIC PARTITIONS create|count|read|send ...";
    require(argc >= 5, usage);
    target_t target = {argv[1], argv[2], (int32_t)strtol(argv[3], NULL, 10)};
    require(target.partitions > 0, usage);
    if (strcmp(argv[4], "create") == 0)
        create_topic(&target);
    else if (strcmp(argv[4], "count") == 0)
        count_messages(&target);
    else if (strcmp(argv[4], "read") == 0)
        read_messages(&target);
    else if (strcmp(argv[4], "send") == 0 && argc == 10)
        send_events(&target, argv + 5);
    else
        fail(usage);
    fflush(stdout);
    _Exit(0);
}
