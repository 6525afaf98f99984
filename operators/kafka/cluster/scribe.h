// The transactional producer of one partition of a cluster job. Every wait ends when the shard's lease lapses.
#pragma once

#include "operators/kafka/cluster/seal.h"
#include "operators/kafka/cluster/spec.h"
#include "runtime/shard.h"
#include "runtime/state/store.h"

typedef enum {
    SCRIBE_SOUND,
    SCRIBE_OUSTED,   // It was fenced, or the lease lapsed.
    SCRIBE_TROUBLED, // Another scribe may do better.
    SCRIBE_REFUSED,  // None would.
} scribe_health_t;

// It must not move while it is open. One thread at a time may fence or commit, and another may measure or trim.
typedef struct {
    const cluster_spec_t *spec;
    const shard_t *shard;
    kafka_client_t client;
    _Atomic scribe_health_t health;

    arena_t arena;
    rd_kafka_topic_t *changelog;
    struct known_topic *topics;
    size_t topic_count;
    bool is_in_transaction;
    int64_t entries_sent;
    atomic_int undelivered; // Why a message of this transaction failed.
    _Atomic int64_t sealed_at;

    pthread_mutex_t lock;
    rd_kafka_topic_partition_list_t *consumed; // Committed, and not yet trimmed.
} scribe_t;

// Waits for no broker. Close it after a failure too.
bool scribe_open(scribe_t *self, const cluster_spec_t *spec, const shard_t *shard, tocsin_error_t *err);
void scribe_close(scribe_t *self);
// Waits until it knows where the internal topics are.
bool scribe_connect(scribe_t *self, tocsin_error_t *err);
// The changelog's first offset and its high watermark. It asks once.
bool scribe_measure(scribe_t *self, int64_t *low_p, int64_t *high_p);
// Ends the last owner's right to write, settles its transaction, and then measures.
bool scribe_fence(scribe_t *self, int64_t *low_p, int64_t *high_p, tocsin_error_t *err);
// One transaction: the state, the postings, and the seal that follows *seal, which it then replaces.
bool scribe_commit(scribe_t *self, const batch_change_t *changes, size_t count, seal_t *seal, tocsin_error_t *err);
// Deletes what committed transactions have consumed of repartition topics. A failure is only logged.
void scribe_trim(scribe_t *self);
