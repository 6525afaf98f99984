#include "operators/kafka/source/subscription.h"

#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <inttypes.h>
#include <stdlib.h>

#define STALL_LIMIT (10 * SECOND)
// The first release that has `fetch.queue.backoff.ms`.
#define RELEASE_2_2 0x02020000
// Before that release the fetchers are prodded after each so many bytes, a fraction of what fills the queue.
enum { PROD_BYTES = 12 << 20, BYTES_PER_MESSAGE = 600 };
enum { MOST_DOUBTED_RESETS = 8 };

bool subscription_open(subscription_t *self, const scout_orders_t *orders, tocsin_error_t *err) {
    self->orders = *orders;
    self->merger = (merger_t){.client = &self->client, .partitions = &self->partitions};
    self->is_missing = memory_zalloc(orders->topics->entries.count, sizeof *self->is_missing);
    rd_kafka_conf_t *conf = kafka_keys_configure(orders->keys, consumer_settings, err);
    if (conf && rd_kafka_version() >= RELEASE_2_2 && !kafka_keys_property(orders->keys, "fetch.queue.backoff.ms"))
        rd_kafka_conf_set(conf, "fetch.queue.backoff.ms", "10", NULL, 0);
    self->client.shares_properties = orders->shares_properties;
    if (!conf || !kafka_client_open(&self->client, RD_KAFKA_CONSUMER, conf, orders->keys, orders->node, err))
        return false;
    self->scout = scout_new(orders, &self->client, err);
    return self->scout != NULL;
}

void subscription_close(subscription_t *self) {
    scout_destroy(&self->scout);
    merger_free(&self->merger);
    partitions_free(&self->partitions);
    kafka_client_close(&self->client);
    survey_free(&self->survey);
    free(self->is_missing);
}

static void stop(subscription_t *self, partition_t *partition) {
    merger_excuse(&self->merger, partition);
    partition_stop(partition);
}

static void report_expiry(subscription_t *self, const partition_t *partition) {
    int64_t gap = partition->low - partition->next;
    self->expired += gap;
    log_limited(&self->gaps, LOG_LEVEL_WARNING, self->orders.node,
                "gap: %s %s of %s expired unread (%" PRId64 " to %" PRId64 "); going on from the oldest that is left",
                count_label(gap).text, gap == 1 ? "offset" : "offsets", partition->label, partition->next,
                partition->low - 1);
}

// Settles where to read from, now that the partition's bounds are known.
static void place(subscription_t *self, partition_t *partition, const sighting_t *sighting) {
    if (partition->next < 0) {
        bool skips = partition->next == OFFSET_BY_START && self->start != START_EARLIEST;
        partition->next = skips ? sighting->start : sighting->low;
        return;
    }
    if (partition->next >= partition->low && !partition->lost_until && !partition->is_gone)
        return;
    if (partition->next < partition->low && !partition->is_gone) {
        report_expiry(self, partition);
    } else {
        log_limited(&self->gaps, LOG_LEVEL_WARNING, self->orders.node,
                    "%s no longer has offset %" PRId64
                    ", so it was made anew or cut short; reading it from its beginning",
                    partition->label, partition->next);
        partition->goal = time_min(partition->goal, partition->end);
    }
    partition->next = partition->low;
    partition->generation++;
}

// librdkafka can lose track of a partition without a word, as when it missed the news of its leader.
static bool is_stalled(subscription_t *self, partition_t *partition) {
    int64_t now = clock_read(CLOCK_MONOTONIC);
    if (partition->stalled_next != partition->next || !partition_lag(partition) || partition->backlog.count ||
        rd_kafka_queue_length(self->client.queue) || !self->is_connected)
        partition->stalled_since = TIME_NEVER;
    else
        partition->stalled_since = time_min(partition->stalled_since, now);
    partition->stalled_next = partition->next;
    return now >= time_add(partition->stalled_since, STALL_LIMIT);
}

static void follow(subscription_t *self, partition_t *partition, const sighting_t *sighting) {
    // For a whole survey, or because it could not be read: a live partition is only ever behind for a moment.
    bool is_behind = partition_lag(partition) || partition->measured_by == 0 || !self->is_connected;
    partition->measured_by = self->survey.ticket;
    partition->low = sighting->low;
    partition->end = sighting->end;
    partition->goal = partition->goal < 0 ? sighting->end : partition->goal;
    if (partition->is_fetching && is_stalled(self, partition)) {
        log_limited(&self->notices, LOG_LEVEL_WARNING, self->orders.node,
                    "%s has %s unread, and none has come for %s; asking again", partition->label,
                    count_label(partition_lag(partition)).text, duration_label(STALL_LIMIT).text);
        stop(self, partition);
    }
    if (!partition->is_fetching && !partition->backlog.count && self->survey.ticket >= partition->lost_until) {
        place(self, partition, sighting);
        partition->lost_until = 0;
        partition->is_gone = false;
        if (!partition_start(partition, &self->client))
            kafka_client_log(&self->client, LOG_LEVEL_WARNING, "cannot read %s: %s", partition->label,
                             rd_kafka_err2str(rd_kafka_last_error()));
        scout_refresh_reader(self->scout);
    }
    if (self->merges && is_behind && partition->is_fetching)
        merger_await(&self->merger, partition);
}

static void take_sighting(subscription_t *self, const sighting_t *sighting) {
    partition_t *partition = partitions_find(&self->partitions, sighting->topic, sighting->partition);
    if (!partition) {
        bool is_first = !self->is_founded && (!self->is_new_entry || self->is_new_entry[sighting->entry]);
        partition = partitions_add(&self->partitions, sighting->topic, sighting->partition,
                                   is_first ? OFFSET_BY_START : OFFSET_OLDEST);
        if (!is_first)
            log_limited(&self->notices, LOG_LEVEL_INFO, self->orders.node,
                        "reading the new partition %s from its beginning", partition->label);
    }
    partition->listed_by = self->survey.ticket;
    if (sighting_is_whole(sighting))
        follow(self, partition, sighting);
    else
        merger_excuse(&self->merger, partition);
}

static void note_missing(subscription_t *self) {
    const topics_t *topics = self->orders.topics;
    for (size_t entry = 0; entry < topics->entries.count; entry++) {
        const char *name = topics->entries.items[entry];
        topics_t alone = {.entries = {&name, 1}, .patterns = &topics->patterns[entry]};
        bool is_missing = true;
        for (size_t i = 0; i < self->survey.listed && is_missing; i++)
            is_missing = topics_find(&alone, self->survey.sightings[i].topic) < 0;
        if (is_missing && !self->is_missing[entry])
            log_write(LOG_LEVEL_WARNING, self->orders.node,
                      topics->patterns[entry] ? "no topic matches %s" : "the topic %s does not exist", name);
        self->is_missing[entry] = is_missing;
    }
}

static void take_listing(subscription_t *self) {
    const survey_t *survey = &self->survey;
    for (size_t i = 0; i < survey->count; i++)
        take_sighting(self, &survey->sightings[i]);
    if (survey->is_partial)
        return;
    self->is_founded = true;
    note_missing(self);
    bool needs_start = false;
    for (size_t i = 0; i < self->partitions.count; i++) {
        partition_t *partition = self->partitions.items[i];
        if (partition->listed_by != survey->ticket) {
            stop(self, partition);
            partition->is_gone = true;
            partition->end = -1;
        }
        needs_start |= partition->next == OFFSET_BY_START;
    }
    if (!needs_start)
        scout_forget_start(self->scout);
}

static void judge_connection(subscription_t *self) {
    const survey_t *survey = &self->survey;
    if (survey->is_outage && !self->has_complained)
        log_write(LOG_LEVEL_WARNING, self->orders.node, "%s; waiting", survey->trouble);
    if (!survey->has_gaps && self->has_complained)
        log_write(LOG_LEVEL_INFO, self->orders.node, "connected to Kafka");
    self->has_complained = survey->is_outage || (self->has_complained && survey->has_gaps);
    if (survey->is_outage || (!survey->has_gaps && survey->ticket >= self->doubted_until))
        self->is_connected = !survey->is_outage;
}

bool subscription_review(subscription_t *self) {
    kafka_client_quiet(&self->client);
    if (!scout_take(self->scout, &self->survey))
        return false;
    if (self->survey.is_listed)
        take_listing(self);
    judge_connection(self);
    return true;
}

static bool is_damage(rd_kafka_resp_err_t code) {
    return code == RD_KAFKA_RESP_ERR__BAD_COMPRESSION || code == RD_KAFKA_RESP_ERR__BAD_MSG ||
           code == RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED;
}

// After a batch that it cannot unpack, librdkafka may take what follows for anything, at any offset. So one offset is
// given up, and the next is asked for afresh: each message of the batch becomes a dead letter, and no other does.
static void step_over(subscription_t *self, fetched_t *fetched) {
    partition_t *partition = fetched->partition;
    rd_kafka_message_t *event = fetched->message;
    if (event->offset < partition->next || event->offset >= partition->end)
        event->offset = partition->next;
    fetched->error = rd_kafka_message_errstr(event);
    stop(self, partition);
    partition->is_stepping = true;
    partition->doubted_resets += partition->doubted_resets < MOST_DOUBTED_RESETS;
}

// A doubted report is put to the test by asking for the same offset again: one that is true comes back.
static void take_reset(subscription_t *self, partition_t *partition) {
    stop(self, partition);
    int64_t ticket = scout_rush(self->scout);
    if (partition->doubted_resets)
        partition->doubted_resets--;
    else
        partition->lost_until = ticket;
}

static void take_event(subscription_t *self, partition_t *partition, const rd_kafka_message_t *event) {
    if (partition && event->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        // The markers of transactions take up offsets, and are never handed over.
        partition->next = time_max(partition->next, event->offset);
        partition->is_answered = true;
    } else if (partition && event->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
        take_reset(self, partition);
    } else if (event->err) {
        kafka_client_log(&self->client, LOG_LEVEL_WARNING, "%s: %s", partition ? partition->label : "Kafka",
                         rd_kafka_message_errstr(event));
    }
}

// Returns whether it is for the caller.
static bool sort_out(subscription_t *self, fetched_t *fetched) {
    partition_t *partition = fetched->partition;
    const rd_kafka_message_t *message = fetched->message;
    fetched->error = NULL;
    if (partition && partition->is_stepping)
        return false;
    if (!partition || (message->err && !is_damage(message->err))) {
        take_event(self, partition, message);
        return false;
    }
    if (message->err)
        step_over(self, fetched);
    partition->next = time_max(partition->next, message->offset + 1);
    partition->is_answered = true;
    return true;
}

static void count_taken(subscription_t *self, const rd_kafka_message_t *message) {
    self->unprodded += (int64_t)message->len + BYTES_PER_MESSAGE;
    if (self->unprodded < PROD_BYTES)
        return;
    self->unprodded = 0;
    if (rd_kafka_version() < RELEASE_2_2)
        scout_prod_reader(self->scout);
}

bool subscription_next(subscription_t *self, fetched_t *fetched) {
    while ((fetched->message = merger_next(&self->merger, &fetched->partition))) {
        bool is_wanted = sort_out(self, fetched);
        partition_t *partition = fetched->partition;
        if (partition && partition->is_stepping && !partition->backlog.count) {
            partition->is_stepping = false;
            partition_start(partition, &self->client);
        }
        if (is_wanted) {
            count_taken(self, fetched->message);
            return true;
        }
        rd_kafka_message_destroy(fetched->message);
    }
    if (self->client.outages != self->outages) {
        self->outages = self->client.outages;
        self->is_connected = false;
        self->doubted_until = scout_rush(self->scout);
    }
    return false;
}

bool subscription_has_read(const subscription_t *self, const partition_t *partition) {
    if (partition->is_gone)
        return !partition->backlog.count;
    return partition->measured_by == self->survey.ticket && partition->is_fetching &&
           partition->next >= partition->end && !partition->backlog.count;
}

bool subscription_has_met_goals(const subscription_t *self) {
    for (size_t i = 0; i < self->partitions.count; i++) {
        const partition_t *partition = self->partitions.items[i];
        // Until it is answered, an offset past the end may be one that the broker will refuse.
        bool is_sound = partition->is_fetching && (partition->next <= partition->end || partition->is_answered);
        if (!partition->is_gone && (!is_sound || partition->next < partition->goal))
            return false;
    }
    return self->is_founded;
}
