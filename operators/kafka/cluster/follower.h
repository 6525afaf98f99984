// Replays one partition of the changelog into its replica, which it first empties if that cannot be continued.
#pragma once

#include "operators/kafka/cluster/replica.h"
#include "operators/kafka/cluster/spec.h"

// Any thread may read these.
typedef struct {
    _Atomic int64_t replayed;
    _Atomic int64_t lag; // -1 until it is known.
    atomic_bool is_rebuild;
} replay_progress_t;

// It must not move while it is open. The caller sets the first five.
typedef struct {
    const cluster_spec_t *spec;
    int32_t partition;
    int64_t tombstone_life;
    replica_t *replica;
    replay_progress_t *progress;

    kafka_client_t client;
    rd_kafka_topic_t *topic;
    bool is_fetching;
    bool is_proven;      // The log has shown that the replica is a copy of it.
    seal_t foreign_seal; // The last that showed it is not.
    int64_t low, high;
    int64_t position, counted_from;
    int64_t unprodded;
    batch_t batch;
} follower_t;

// Waits for no broker. Close it after a failure too.
bool follower_open(follower_t *self, tocsin_error_t *err);
void follower_close(follower_t *self);
// Tells it the log's ends, as just measured. It fetches nothing before the first call.
bool follower_aim(follower_t *self, int64_t low, int64_t high, tocsin_error_t *err);
// Takes a bounded number of records, waiting that long for the first.
bool follower_step(follower_t *self, int wait_ms, tocsin_error_t *err);
// Whether the replica has all that lay before `high`.
bool follower_has_arrived(const follower_t *self);
// Counts what is replayed from here on.
void follower_restart_count(follower_t *self);
