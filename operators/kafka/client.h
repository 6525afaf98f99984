// One librdkafka handle, whose messages go to the job's log and whose queue wakes a descriptor.
#pragma once

#include "operators/kafka/keys.h"
#include "runtime/log.h"

#include <pthread.h>
#include <stdatomic.h>

// It must not move while it is open: it is the `opaque` of every librdkafka callback. Zeroed is closed.
typedef struct {
    rd_kafka_t *handle;
    // Errors and reports, and the messages of partitions that are started with it. Serve it with rd_kafka_poll or
    // rd_kafka_consume_queue.
    rd_kafka_queue_t *queue;
    int descriptor; // Readable once the queue has turned from empty to not. See kafka_client_quiet.
    void *owner;    // For the caller's own callbacks.
    // Set before it opens: its `properties` are also for the other kind of client, which librdkafka would warn of.
    bool shares_properties;
    // Likewise: it says nothing of lost connections or of a wait for a producer id, which others tell of.
    bool is_quiet;

    const char *node;
    const kafka_keys_t *keys;
    atomic_llong outages; // How often it has found every broker down. Counted while the queue is served.

    log_t *log; // The job's, which librdkafka's threads do not inherit.
    pthread_mutex_t log_lock;
    log_limit_t log_limit;
} kafka_client_t;

// Takes `conf`, which is from kafka_keys_configure, with any further callbacks. It does not wait for a broker.
bool kafka_client_open(kafka_client_t *self, rd_kafka_type_t type, rd_kafka_conf_t *conf, const kafka_keys_t *keys,
                       const char *node, tocsin_error_t *err);
// Waits for no broker: what is unsent is dropped. Every message and topic handle must have been destroyed.
void kafka_client_close(kafka_client_t *self);

// Makes the descriptor quiet. Then serve the queue until it is empty, or else come back without being woken.
void kafka_client_quiet(const kafka_client_t *self);
// Makes the descriptor readable. Any thread may call it.
void kafka_client_wake(const kafka_client_t *self);
// False, with the cause, once librdkafka has given up on this handle.
bool kafka_client_check(const kafka_client_t *self, tocsin_error_t *err);
// Logs at a limited rate, with secrets hidden. Any thread may call it.
PRINTF_LIKE(3) void kafka_client_log(kafka_client_t *self, log_level_t level, const char *format, ...);
