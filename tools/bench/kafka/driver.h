// What the Kafka benchmarks' drivers share. Any fault ends the process, with status 1.
#pragma once

#include <librdkafka/rdkafka.h>
#include <stdbool.h>
#include <time.h>

enum { PATIENCE_MS = 120000 };

#define SECOND INT64_C(1000000000)
#define MILLISECOND INT64_C(1000000)

_Noreturn void fail(const char *fault);

static inline void require(bool holds, const char *fault) {
    if (!holds)
        fail(fault);
}

int64_t read_clock(clockid_t clock);
// By the monotonic clock, as `sleep_until` is.
int64_t now(void);
void sleep_until(int64_t time);

rd_kafka_t *open_producer(const char *brokers, const char *linger_ms);
// It reads only committed transactions.
rd_kafka_t *open_consumer(const char *brokers);
