// Reads every partition of some topics, from where it was told to: it finds them, places them, follows them through
// outages, and reports what it could not read. It joins no group. One thread uses it, and is never blocked.
#pragma once

#include "operators/kafka/source/merger.h"
#include "operators/kafka/source/scout.h"

typedef enum { START_EARLIEST, START_LATEST, START_AT_TIME } start_t;

// It must not move while it is open. Before opening, the caller sets the first members and adds the partitions whose
// offsets it has stored.
typedef struct {
    start_t start;
    const bool *is_new_entry; // For each of `topics`: `start` applies to what the first survey finds for it.
    bool merges;
    partitions_t partitions;

    scout_orders_t orders;
    kafka_client_t client;
    scout_t *scout;
    merger_t merger;
    survey_t survey;

    bool is_founded;   // Every topic has been listed once, so a partition that appears now is a new one.
    bool is_connected; // The end of every partition is known, and the client has not been cut off since.
    bool has_complained;
    bool *is_missing; // For each of `topics`.
    int64_t outages;
    uint64_t doubted_until; // A survey before this ticket says nothing about the connection.
    int64_t expired;        // Offsets that were deleted unread. The caller may take from it.
    int64_t unprodded;
    log_limit_t notices, gaps;
} subscription_t;

// A message, or with `error` one that librdkafka could not unpack.
typedef struct {
    partition_t *partition;
    rd_kafka_message_t *message; // The caller destroys it.
    const char *error;
} fetched_t;

// Close it after a failure too.
bool subscription_open(subscription_t *self, const scout_orders_t *orders, tocsin_error_t *err);
void subscription_close(subscription_t *self);
// After each wake-up of `client.descriptor`, first of all. True if there was a new survey.
bool subscription_review(subscription_t *self);
// False when there is nothing for now. The descriptor tells when there may be, at least once a second.
bool subscription_next(subscription_t *self, fetched_t *fetched);
// Whether the last survey shows that nothing of the partition was unread when it began.
bool subscription_has_read(const subscription_t *self, const partition_t *partition);
// Whether everything that was there at the first contact has been read.
bool subscription_has_met_goals(const subscription_t *self);
