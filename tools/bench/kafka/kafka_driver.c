// kafka_driver BROKERS NAME [PID FIRST COUNT RATE]: sends events FIRST and on to the topic NAME-events, checks the
// counts that the engine PID writes to NAME-results, and prints figures as JSON. At RATE 0 the engine is stopped while
// the events are sent, and is timed over that backlog. With only a NAME, it has the broker create both topics.
#include "driver.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KEYS = 10000, PARTITIONS = 2 };

typedef struct {
    rd_kafka_t *producer, *consumer;
    rd_kafka_topic_t *events, *results;
    int64_t first, count, rate;
    int64_t offsets[PARTITIONS]; // Where this run's results begin.
    int64_t *latencies;          // By event. Zero until its result comes.
} run_t;

static rd_kafka_topic_t *open_topic(rd_kafka_t *client, const char *engine, const char *suffix) {
    char name[256];
    snprintf(name, sizeof name, "%s-%s", engine, suffix);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, name, NULL);
    for (int64_t deadline = now() + PATIENCE_MS * MILLISECOND;; sleep_until(now() + 20 * MILLISECOND)) {
        const rd_kafka_metadata_t *metadata = NULL;
        rd_kafka_metadata(client, false, topic, &metadata, PATIENCE_MS);
        require(now() < deadline, "the broker does not create the topics");
        if (!metadata)
            continue;
        bool is_ready = metadata->topics[0].partition_cnt == PARTITIONS;
        rd_kafka_metadata_destroy(metadata);
        if (is_ready)
            return topic;
    }
}

// How many results there have ever been.
static int64_t count_results(const run_t *run, int64_t *ends) {
    int64_t total = 0, low = 0;
    for (int i = 0; i < PARTITIONS; i++) {
        require(!rd_kafka_query_watermark_offsets(run->consumer, rd_kafka_topic_name(run->results), i, &low, &ends[i],
                                                  PATIENCE_MS),
                "the broker does not say where the results end");
        total += ends[i];
    }
    return total;
}

// An event carries the time at which it was due, so the driver's own lateness counts.
static void *send_events(void *object) {
    const run_t *run = object;
    int64_t start = now();
    for (int64_t i = 0; i < run->count; i++) {
        int64_t id = run->first + i, due = start + (run->rate ? i * SECOND / run->rate : 0);
        if (run->rate)
            sleep_until(due);
        char key[16], value[128];
        int key_size = snprintf(key, sizeof key, "k%" PRId64, id % KEYS);
        int size =
            snprintf(value, sizeof value, "{\"id\":%" PRId64 ",\"key\":\"%s\",\"sent\":%" PRId64 "}", id, key, due);
        require(!rd_kafka_produce(run->events, RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY | RD_KAFKA_MSG_F_BLOCK, value,
                                  (size_t)size, key, (size_t)key_size, NULL),
                "cannot send an event");
    }
    require(!rd_kafka_flush(run->producer, PATIENCE_MS), "the broker does not take the events");
    return NULL;
}

static int64_t number_after(const char *text, const char *label) {
    const char *found = strstr(text, label);
    require(found, "a result lacks a field");
    return strtoll(found + strlen(label), NULL, 10);
}

static void check_result(run_t *run, const rd_kafka_message_t *message) {
    int64_t arrival = now();
    char text[256], key[16];
    snprintf(text, sizeof text, "%.*s", (int)message->len, (const char *)message->payload);
    int64_t id = number_after(text, "\"id\":"), index = id - run->first;
    require(index >= 0 && index < run->count && !run->latencies[index], "a result came twice");
    require(number_after(text, "\"n\":") == id / KEYS + 1, "a count is wrong");
    size_t key_size = (size_t)snprintf(key, sizeof key, "k%" PRId64, id % KEYS);
    require(message->key_len == key_size && memcmp(message->key, key, key_size) == 0, "a key is wrong");
    run->latencies[index] = arrival - number_after(text, "\"sent\":");
}

static rd_kafka_queue_t *start_reading(const run_t *run) {
    rd_kafka_queue_t *queue = rd_kafka_queue_new(run->consumer);
    for (int i = 0; i < PARTITIONS; i++)
        require(!rd_kafka_consume_start_queue(run->results, i, run->offsets[i], queue), "cannot read the results");
    return queue;
}

static void check_results(run_t *run, rd_kafka_queue_t *queue) {
    for (int64_t i = 0; i < run->count; i++) {
        rd_kafka_message_t *message = rd_kafka_consume_queue(queue, PATIENCE_MS);
        require(message, "a result never came");
        require(!message->err, rd_kafka_err2str(message->err));
        check_result(run, message);
        rd_kafka_message_destroy(message);
    }
}

static int compare_times(const void *left, const void *right) {
    int64_t first = *(const int64_t *)left, second = *(const int64_t *)right;
    return (first > second) - (first < second);
}

static void measure_latency(run_t *run, clockid_t engine_clock) {
    rd_kafka_queue_t *queue = start_reading(run);
    // The first tenth is left out, since the driver's own clients are still connecting.
    int64_t skipped = run->count / 10, kept = run->count - skipped, used = read_clock(engine_clock);
    sleep_until(now() + 200 * MILLISECOND);
    pthread_t sender;
    require(!pthread_create(&sender, NULL, send_events, run), "cannot start a thread");
    check_results(run, queue);
    used = read_clock(engine_clock) - used;
    pthread_join(sender, NULL);
    int64_t *times = run->latencies + skipped;
    qsort(times, (size_t)kept, sizeof *times, compare_times);
    int64_t p50 = times[kept / 2], p99 = times[kept * 99 / 100];
    printf("{\"p50_ms\": %f, \"p99_ms\": %f, \"paced_per_cpu_second\": %f}\n", (double)p50 / 1e6, (double)p99 / 1e6,
           (double)run->count * 1e9 / (double)used);
}

static void measure_throughput(run_t *run, pid_t engine, clockid_t engine_clock) {
    kill(engine, SIGSTOP);
    send_events(run);
    int64_t used = read_clock(engine_clock), start = now(), ends[PARTITIONS];
    kill(engine, SIGCONT);
    while (count_results(run, ends) < run->first + run->count) {
        require(now() - start < PATIENCE_MS * MILLISECOND, "a result never came");
        sleep_until(now() + 10 * MILLISECOND);
    }
    int64_t elapsed = now() - start;
    check_results(run, start_reading(run));
    // What an engine puts off until its next checkpoint is part of the cost.
    sleep_until(start + elapsed + SECOND);
    used = read_clock(engine_clock) - used;
    printf("{\"per_second\": %f, \"per_cpu_second\": %f}\n", (double)run->count * 1e9 / (double)elapsed,
           (double)run->count * 1e9 / (double)used);
}

int main(int argc, char **argv) {
    require(argc == 3 || argc == 7, "usage: kafka_driver BROKERS NAME [PID FIRST COUNT RATE]");
    run_t run = {.rate = argc == 7 ? strtoll(argv[6], NULL, 10) : 0};
    run.producer = open_producer(argv[1], run.rate ? "0" : "20");
    run.events = open_topic(run.producer, argv[2], "events");
    if (argc == 3)
        return !open_topic(run.producer, argv[2], "results");
    run.consumer = open_consumer(argv[1]);
    run.results = open_topic(run.consumer, argv[2], "results");
    pid_t engine = (pid_t)strtol(argv[3], NULL, 10);
    run.first = strtoll(argv[4], NULL, 10);
    run.count = strtoll(argv[5], NULL, 10);
    require(engine > 0 && run.count > 0 && run.rate >= 0, "PID and COUNT must be positive");
    run.latencies = calloc((size_t)run.count, sizeof *run.latencies);
    clockid_t engine_clock = 0;
    require(run.latencies && !clock_getcpuclockid(engine, &engine_clock), "the engine has ended");
    require(count_results(&run, run.offsets) == run.first, "there are more results than events");
    if (run.rate)
        measure_latency(&run, engine_clock);
    else
        measure_throughput(&run, engine, engine_clock);
    require(count_results(&run, run.offsets) == run.first + run.count, "there are more results than events");
    free(run.latencies);
    fflush(stdout);
    _Exit(0);
}
