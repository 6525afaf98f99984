// `[cluster]`, once its keys have been checked and the plan has been cut at its repartition topics. Immutable.
#pragma once

#include "operators/kafka/client.h"
#include "operators/kafka/source/topics.h"
#include "runtime/time/clock.h"

enum { CLUSTER_MOST_PARTITIONS = 1024 };

// A source of the topology.
typedef struct {
    const char *name;
    const kafka_keys_t *kafka; // It may name other brokers than the cluster's.
    const topics_t *topics;
    bool declares_key; // Each of its topics must then have as many partitions as the job.
} cluster_input_t;

typedef struct cluster_spec {
    kafka_keys_t kafka;
    const char *group;   // Also begins the name of each internal topic and transactional id.
    int64_t partitions;  // Or OPTION_UNSET.
    int64_t replication; // Or OPTION_UNSET, for the brokers' default.
    int64_t standby;
    int64_t session_timeout;
    int64_t tick; // Or OPTION_UNSET: see cluster_tick.
    int64_t max_message;

    const char *changelog;
    strings_t hops; // The repartition topics.
    cluster_input_t *inputs;
    size_t input_count;
} cluster_spec_t;

// Each partition tells its time to every other, so by default the tick grows with them, and each one's cost does not.
static inline int64_t cluster_tick(const cluster_spec_t *self, size_t partitions) {
    return self->tick != OPTION_UNSET ? self->tick
                                      : time_max(200 * MILLISECOND, (int64_t)partitions * 25 * MILLISECOND);
}

// What `properties` may not set. They apply to every client of the cluster's, so each client passes over those that
// are for the other kind.
extern const kafka_setting_t cluster_reserved_settings[];

// Applies what every client has, then `settings`, then `properties`, then the limits on a message's size. The caller
// owns the result.
rd_kafka_conf_t *cluster_configure(const cluster_spec_t *self, rd_kafka_type_t type, const kafka_setting_t *settings,
                                   tocsin_error_t *err);
// Takes `conf`, which is that function's result, and fails if that did.
bool cluster_open_client(const cluster_spec_t *self, kafka_client_t *client, rd_kafka_type_t type,
                         rd_kafka_conf_t *conf, tocsin_error_t *err);
// Whether the brokers' ACLs or their age forbid something, so that asking again would not help.
bool cluster_is_denial(rd_kafka_resp_err_t code);
