#include "driver.h"

#include <stdio.h>
#include <stdlib.h>

void fail(const char *fault) {
    fprintf(stderr, "driver: %s\n", fault);
    _Exit(1);
}

int64_t read_clock(clockid_t clock) {
    struct timespec time;
    require(clock_gettime(clock, &time) == 0, "the engine has ended");
    return time.tv_sec * SECOND + time.tv_nsec;
}

int64_t now(void) {
    return read_clock(CLOCK_MONOTONIC);
}

void sleep_until(int64_t time) {
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){time / SECOND, time % SECOND}, NULL);
}

// `settings` are names and values in turn, up to a NULL.
static rd_kafka_t *open_client(rd_kafka_type_t type, const char *brokers, const char *const *settings) {
    char fault[512];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "bootstrap.servers", brokers, NULL, 0);
    rd_kafka_conf_set(conf, "socket.nagle.disable", "true", NULL, 0);
    for (; *settings; settings += 2)
        require(rd_kafka_conf_set(conf, settings[0], settings[1], fault, sizeof fault) == RD_KAFKA_CONF_OK, fault);
    rd_kafka_t *client = rd_kafka_new(type, conf, fault, sizeof fault);
    require(client, fault);
    return client;
}

rd_kafka_t *open_producer(const char *brokers, const char *linger_ms) {
    // With no bound on requests in flight, a broker that fell behind would get no batches to catch up by.
    return open_client(RD_KAFKA_PRODUCER, brokers,
                       (const char *[]){"linger.ms", linger_ms, "partitioner", "murmur2", "max.in.flight", "2", NULL});
}

rd_kafka_t *open_consumer(const char *brokers) {
    return open_client(RD_KAFKA_CONSUMER, brokers,
                       (const char *[]){"enable.auto.commit", "false", "fetch.wait.max.ms", "100",
                                        "queued.min.messages", "10000000", "queued.max.messages.kbytes", "2000000",
                                        NULL});
}
