// A thread with a connection of its own, for the calls that block: it surveys the partitions every second, and commits
// offsets to the group. The reader's connection would not do, as each request on it waits behind a fetch.
#pragma once

#include "operators/kafka/source/survey.h"

typedef struct scout scout_t;

typedef struct {
    const kafka_keys_t *keys;
    const topics_t *topics;
    const char *node;
    lane_t share;           // With a count: it reads only the partitions that leave this index when divided by it.
    bool shares_properties; // As in kafka_client_t.
    const char *group;      // Or NULL.
    int64_t discover;       // How often to list the partitions.
    int64_t start_time;     // What each sighting's `start` is for, or TIME_NEVER for its end.
    // If the first survey has a gap, the end is no longer where it was when the job began. This time then stands in.
    int64_t fallback_time;
} scout_orders_t;

// What a consumer's `properties` are applied over, and checked against.
extern const kafka_setting_t consumer_settings[];

// `reader` is woken after each survey, and outlives the scout.
scout_t *scout_new(const scout_orders_t *orders, kafka_client_t *reader, tocsin_error_t *err);
// First waits briefly for the last commit, if a broker can be reached.
void scout_destroy(scout_t **self_p);

// Replaces `survey` with a newer one, if there is one.
bool scout_take(scout_t *self, survey_t *survey);
// Asks for a survey now. One with this ticket or a later one began after the call.
uint64_t scout_rush(scout_t *self);
// Every partition has been placed, so `start` need not be looked up any more.
void scout_forget_start(scout_t *self);
// Makes the reader's client list its topics again, as it must to find a new partition.
void scout_refresh_reader(scout_t *self);
// Wakes the reader's fetchers, which before librdkafka 2.2 sleep for a second once its queue has been full.
void scout_prod_reader(scout_t *self);
// Takes the list. It replaces any that is still unsent, and is tried until it succeeds.
void scout_commit(scout_t *self, rd_kafka_topic_partition_list_t **offsets_p);
