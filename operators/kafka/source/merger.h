// Hands over what a client has fetched. Live, that is in order of arrival, and nothing waits. A backlog comes a
// megabyte of one partition at a time, which would scramble hours of history, so it is merged by Kafka's timestamps.
#pragma once

#include "operators/kafka/source/partition.h"

// Zeroed is ready, once the client and the partitions are set.
typedef struct {
    kafka_client_t *client;
    partitions_t *partitions;
    partition_t **heap; // Those with a backlog, the earliest on top.
    size_t count, capacity;
    size_t held, held_bytes;
    size_t awaited;        // Partitions that are short of their horizon, and have no backlog.
    int64_t waiting_until; // By the monotonic clock, or 0 while it is not waiting for one of them.
} merger_t;

// The other partitions keep in step with this one until it has been fetched up to its end.
void merger_await(merger_t *self, partition_t *partition);
// It will fetch nothing for now.
void merger_excuse(merger_t *self, partition_t *partition);
// A message or an event, which the caller destroys, or NULL for now. `*partition_p` is NULL if it concerns none.
rd_kafka_message_t *merger_next(merger_t *self, partition_t **partition_p);
void merger_free(merger_t *self);
