// This process's place in the consumer group. The changelog's partitions are only tokens here: it reads none.
#pragma once

#include "operators/kafka/cluster/spec.h"

typedef struct membership membership_t;

typedef enum {
    GROUP_GIVES,
    GROUP_ASKS_BACK, // The group waits for membership_hand_back.
    GROUP_HAS_TAKEN,
} group_change_t;

// Called from membership_serve and membership_leave. The list may be empty.
typedef void group_listener_t(void *self, group_change_t change, const rd_kafka_topic_partition_list_t *partitions);

// How often a member speaks to the group.
int64_t membership_heartbeat(const cluster_spec_t *spec);
// Waits for no broker. `longest_release` bounds the time from GROUP_ASKS_BACK to the answer.
membership_t *membership_join(const cluster_spec_t *spec, int64_t longest_release, group_listener_t *listener,
                              void *owner, tocsin_error_t *err);
// Readable when there is something to serve.
int membership_descriptor(const membership_t *self);
// False if the brokers refuse this member.
bool membership_serve(membership_t *self, tocsin_error_t *err);
// Does nothing unless the group is waiting for it.
void membership_hand_back(membership_t *self);
// Replaces the buffer's contents. Empty while it has none.
void membership_read_id(membership_t *self, buffer_t *id);
// It runs no partition any more. It waits some seconds for a rebalance to end, unless *stops reaches 2. Does nothing if
// *self_p is NULL.
void membership_leave(membership_t **self_p, const atomic_int *stops);
