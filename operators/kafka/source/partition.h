// One partition that is being read, and the set of them.
#pragma once

#include "operators/kafka/client.h"
#include "operators/kafka/source/topics.h"
#include "operators/sources/timeline.h"

// Offsets that are not yet known.
enum { OFFSET_BY_START = -1, OFFSET_OLDEST = -2 };

// Messages that have been fetched, and wait for their turn.
typedef struct {
    rd_kafka_message_t **messages;
    size_t first, count, capacity;
    int64_t time; // Of the first.
} backlog_t;

typedef struct {
    struct topic *topic;
    int32_t id;
    char label[TOPIC_NAME_LIMIT + 16]; // "topic[3]".
    size_t label_size;

    int64_t next;                    // The offset after the last that was handed over.
    int64_t low, end;                // By the last survey that reached it, or -1.
    int64_t goal;                    // Its end when it was first reached, or -1.
    uint64_t listed_by, measured_by; // The tickets of the last surveys that did so.
    uint64_t lost_until;             // If the broker refused `next`: the ticket of the survey that can say why.
    bool is_fetching;
    bool is_stepping;    // Over damage. What was fetched after that is not to be trusted.
    int doubted_resets;  // Reports of an offset out of range that may be about one read from damage.
    bool is_answered;    // The broker has accepted its offset.
    bool is_gone;        // Its topic was deleted.
    unsigned generation; // Counts the times that it could not go on from `next`.
    int64_t stalled_next, stalled_since;

    backlog_t backlog;
    int64_t fetched;     // As `next`, but counting the backlog.
    int64_t horizon;     // Until `fetched` reaches this, the other partitions wait for it.
    int64_t given_up_at; // The value of `fetched` when they last tired of that.

    track_t track;
    bool is_joined, has_spoken; // In this run.
    bool is_reprieved;          // An interruption has started its wait for `idle` afresh, and no row has come since.
    int64_t trial_ends; // It holds time back only in case it has rows, until it is shown to have had none by then.
} partition_t;

typedef struct topic {
    char name[TOPIC_NAME_LIMIT + 1];
    rd_kafka_topic_t *handle;
    partition_t **partitions; // By id. Some may be NULL.
    size_t count;
} topic_t;

// Zeroed is empty. Its members do not move, and stay until it is freed.
typedef struct {
    topic_t **topics;
    size_t topic_count;
    partition_t **items;
    size_t count;
    topic_t *latest; // That a message came from.
} partitions_t;

// NULL if it is not there.
partition_t *partitions_find(const partitions_t *self, const char *topic, int32_t id);
partition_t *partitions_add(partitions_t *self, const char *topic, int32_t id, int64_t next);
// NULL if the message is about none of them.
partition_t *partitions_of_message(partitions_t *self, const rd_kafka_message_t *message);
// Stops their fetching first. Their backlogs must be empty.
void partitions_free(partitions_t *self);

// Fetches from `next`, into the client's queue.
bool partition_start(partition_t *self, kafka_client_t *client);
void partition_stop(partition_t *self);

static inline int64_t partition_lag(const partition_t *self) {
    return self->next >= 0 && self->end > self->next ? self->end - self->next : 0;
}
