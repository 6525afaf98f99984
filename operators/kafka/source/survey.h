// What the brokers said, at one time, of the partitions that a subscription covers. Taking one blocks.
#pragma once

#include "operators/kafka/client.h"
#include "operators/kafka/source/topics.h"
#include "runtime/key.h"

enum { SURVEY_PARTITION_LIMIT = 10000 };

typedef struct {
    char topic[TOPIC_NAME_LIMIT + 1];
    int32_t partition;
    int32_t leader;
    int entry;        // Of `topics`.
    int64_t low, end; // Negative if its leader did not say. `end` stops at an open transaction.
    int64_t start;    // The first offset from the time that was asked for, if one was.
} sighting_t;

typedef struct {
    uint64_t ticket;
    int64_t began_at; // By the wall clock. Whatever was written before this is below its partition's `end`.
    bool is_listed;   // A broker named the partitions. Otherwise there are no sightings.
    bool is_partial;  // It would not list some topic, which may exist.
    bool has_gaps;    // For that reason or any other, the end of some partition is not known.
    bool is_outage;   // That has gone on for too long to be a slow answer.
    char trouble[512];
    sighting_t *sightings;
    size_t count;  // Of the first ones, which are the reader's share. Only those are measured.
    size_t listed; // Of all.
} survey_t;

static inline bool sighting_is_whole(const sighting_t *self) {
    return self->low >= 0 && self->end >= 0;
}

// Replaces the sightings with the partitions that exist now. The client holds a handle on each named topic.
void survey_list(survey_t *self, kafka_client_t *client, const topics_t *topics, lane_t share, int timeout_ms);
// Fills in the offsets. `start_time` may be TIME_NEVER.
void survey_measure(survey_t *self, kafka_client_t *client, int64_t start_time, int timeout_ms);
// Asks where each partition ends only so that the client's broker threads wake, and waits for no answer.
void survey_prod(const survey_t *self, kafka_client_t *client);
survey_t survey_copy(const survey_t *self);
void survey_free(survey_t *self);
