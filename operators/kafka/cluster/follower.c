#include "operators/kafka/cluster/follower.h"

#include "runtime/time/clock.h"

#include <inttypes.h>

enum { STEP_RECORDS = 8192, BATCH_SIZE = 8 << 20, QUESTION_MS = 1000 };
// Before this release a fetcher whose queue was full sleeps for a second, unless it is given a request to send.
#define RELEASE_2_2 0x02020000
enum { PROD_BYTES = 12 << 20, BYTES_PER_RECORD = 600, PROD_MS = 2 };

static const kafka_setting_t settings[] = {
    {"auto.offset.reset", "error", NULL},
    {"enable.auto.commit", "false", NULL},
    {"enable.auto.offset.store", "false", NULL},
    {"enable.partition.eof", "true", NULL},
    {"isolation.level", "read_committed", NULL},
    {"check.crcs", "true", NULL},
    {"fetch.wait.max.ms", "100", NULL},
    {"fetch.error.backoff.ms", "100", NULL},
    {0},
};

bool follower_open(follower_t *self, tocsin_error_t *err) {
    rd_kafka_conf_t *conf = cluster_configure(self->spec, RD_KAFKA_CONSUMER, settings, err);
    self->client.is_quiet = true;
    if (conf && rd_kafka_version() >= RELEASE_2_2)
        rd_kafka_conf_set(conf, "fetch.queue.backoff.ms", "10", NULL, 0);
    if (!cluster_open_client(self->spec, &self->client, RD_KAFKA_CONSUMER, conf, err))
        return false;
    self->topic = rd_kafka_topic_new(self->client.handle, self->spec->changelog, NULL);
    return self->topic || tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot read the topic %s: %s", self->spec->changelog,
                                           rd_kafka_err2str(rd_kafka_last_error()));
}

static void stop_fetching(follower_t *self) {
    if (self->is_fetching)
        rd_kafka_consume_stop(self->topic, self->partition);
    self->is_fetching = false;
    batch_free(&self->batch);
}

void follower_close(follower_t *self) {
    stop_fetching(self);
    if (self->topic)
        rd_kafka_topic_destroy(self->topic);
    self->topic = NULL;
    kafka_client_close(&self->client);
}

static void show_progress(follower_t *self) {
    self->progress->replayed = time_max(self->position - self->counted_from, 0);
    self->progress->lag = time_max(self->high - self->position, 0);
}

// From the replica's own seal, which is read again as proof.
static bool start_fetching(follower_t *self, tocsin_error_t *err) {
    const seal_t *seal = &self->replica->seal;
    self->is_proven = self->progress->is_rebuild = !seal->lineage;
    self->position = self->counted_from = seal->lineage ? seal->offset : self->low;
    show_progress(self);
    // Otherwise librdkafka looks for the leader at its next tick, up to a second away.
    const rd_kafka_metadata_t *metadata = NULL;
    if (!rd_kafka_metadata(self->client.handle, 0, self->topic, &metadata, QUESTION_MS))
        rd_kafka_metadata_destroy(metadata);
    self->is_fetching =
        rd_kafka_consume_start_queue(self->topic, self->partition, self->position, self->client.queue) == 0;
    return self->is_fetching || tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot read the topic %s: %s",
                                                 self->spec->changelog, rd_kafka_err2str(rd_kafka_last_error()));
}

static bool rebuild(follower_t *self, log_level_t level, const char *reason, tocsin_error_t *err) {
    if (self->replica->seal.lineage)
        log_write(level, NULL, "discarding the cache of partition %" PRId32 ": %s", self->partition, reason);
    stop_fetching(self);
    return replica_empty(self->replica, err) && start_fetching(self, err);
}

static bool disown(follower_t *self, tocsin_error_t *err) {
    return rebuild(self, LOG_LEVEL_WARNING,
                   "the changelog is not the one that it copied, so that topic was made again or has lost records",
                   err);
}

bool follower_aim(follower_t *self, int64_t low, int64_t high, tocsin_error_t *err) {
    replica_t *replica = self->replica;
    int64_t now = clock_read(CLOCK_REALTIME);
    self->low = low;
    self->high = high;
    if (replica->seal.lineage && replica->seal.offset >= high)
        return disown(self, err);
    if (now - replica->current_at > self->tombstone_life / 2 || (replica->seal.lineage && replica->seal.offset < low))
        return rebuild(self, LOG_LEVEL_INFO, "it is so old that the changelog may have forgotten deletions", err);
    if (!self->is_fetching)
        return start_fetching(self, err);
    if (follower_has_arrived(self))
        replica->current_at = now;
    show_progress(self);
    return true;
}

static bool flush(follower_t *self, tocsin_error_t *err) {
    return !self->batch.count ||
           replica_write(self->replica, &self->batch, self->is_proven ? &self->replica->seal : &(seal_t){0}, err);
}

static bool take_seal(follower_t *self, const rd_kafka_message_t *message, bool *is_foreign_p, tocsin_error_t *err) {
    seal_t seal = {.offset = message->offset};
    int64_t format = seal_unpack(&(unpacker_t){.rest = {message->payload, message->len}}, &seal);
    if (format > CHANGELOG_FORMAT)
        return tocsin_error_set(err, TOCSIN_ERROR_STATE,
                                "the topic %s has format %" PRId64 ", from a newer release; this one reads format %d. "
                                "Upgrade to resume from it",
                                self->spec->changelog, format, CHANGELOG_FORMAT);
    if (format != CHANGELOG_FORMAT || !seal.lineage)
        return tocsin_error_set(err, TOCSIN_ERROR_STATE, "the topic %s is damaged at offset %" PRId64,
                                self->spec->changelog, message->offset);
    // Compaction may have left only a later seal.
    const seal_t *last = &self->replica->seal;
    bool follows = seal.offset == last->offset ? seal.serial == last->serial : seal.serial > last->serial;
    *is_foreign_p = last->lineage && (seal.lineage != last->lineage || !follows);
    // A rebuild has not helped.
    if (*is_foreign_p && seal.offset == self->foreign_seal.offset && seal.lineage == self->foreign_seal.lineage)
        return tocsin_error_set(err, TOCSIN_ERROR_STATE,
                                "the topic %s is damaged: the checkpoint at offset %" PRId64
                                " does not follow the one before it",
                                self->spec->changelog, message->offset);
    *(*is_foreign_p ? &self->foreign_seal : &self->replica->seal) = seal;
    self->is_proven |= !*is_foreign_p;
    return true;
}

static bool take_error(follower_t *self, const rd_kafka_message_t *message, bool *is_foreign_p, tocsin_error_t *err) {
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
        self->position = time_max(self->position, message->offset);
    else if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET)
        *is_foreign_p = true;
    else
        return tocsin_error_set(err, cluster_is_denial(message->err) ? TOCSIN_ERROR_USAGE : TOCSIN_ERROR_TIMEOUT,
                                "cannot read the topic %s: %s", self->spec->changelog, rd_kafka_err2str(message->err));
    return true;
}

static bool take(follower_t *self, const rd_kafka_message_t *message, bool *is_foreign_p, tocsin_error_t *err) {
    if (message->err)
        return take_error(self, message, is_foreign_p, err);
    text_t key = {message->key ? message->key : "", message->key_len};
    bool ok = true;
    if (text_equal(key, SEAL_KEY))
        ok = take_seal(self, message, is_foreign_p, err);
    else if (message->payload)
        batch_put(&self->batch, key, (text_t){message->payload, message->len});
    else
        batch_delete(&self->batch, key);
    self->position = message->offset + 1;
    self->unprodded += (int64_t)message->len + BYTES_PER_RECORD;
    return ok;
}

static rd_kafka_topic_partition_list_t *list_own(const follower_t *self) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, self->spec->changelog, self->partition)->offset = RD_KAFKA_OFFSET_END;
    return list;
}

static void prod(follower_t *self) {
    self->unprodded = 0;
    if (rd_kafka_version() >= RELEASE_2_2)
        return;
    rd_kafka_topic_partition_list_t *list = list_own(self);
    rd_kafka_offsets_for_times(self->client.handle, list, PROD_MS);
    rd_kafka_topic_partition_list_destroy(list);
}

// A commit marker is never delivered, and the end of the log is told only after one more fetch has waited in vain.
static void pass_markers(follower_t *self) {
    rd_kafka_topic_partition_list_t *list = list_own(self);
    if (!rd_kafka_position(self->client.handle, list) && !list->elems[0].err)
        self->position = time_max(self->position, list->elems[0].offset);
    rd_kafka_topic_partition_list_destroy(list);
}

bool follower_step(follower_t *self, int wait_ms, tocsin_error_t *err) {
    bool is_drained = false, is_foreign = false, has_taken = false;
    for (int i = 0; i < STEP_RECORDS && !is_foreign && !is_drained && self->batch.changes.size < BATCH_SIZE; i++) {
        rd_kafka_message_t *message = rd_kafka_consume_queue(self->client.queue, i ? 0 : wait_ms);
        is_drained = !message;
        if (is_drained)
            continue;
        has_taken |= !message->err;
        bool ok = take(self, message, &is_foreign, err);
        rd_kafka_message_destroy(message);
        if (!ok)
            return false;
    }
    // Until a record has come, librdkafka's position may be from before a rebuild.
    if (has_taken && is_drained)
        pass_markers(self);
    bool is_at_end = self->is_fetching && self->position >= self->high;
    if (is_foreign || (is_at_end && !self->is_proven))
        return disown(self, err);
    if (self->unprodded >= PROD_BYTES)
        prod(self);
    if (self->is_fetching)
        show_progress(self);
    return !((is_at_end && is_drained) || self->batch.changes.size >= BATCH_SIZE) || flush(self, err);
}

bool follower_has_arrived(const follower_t *self) {
    return self->is_fetching && self->is_proven && self->position >= self->high && !self->batch.count;
}

void follower_restart_count(follower_t *self) {
    if (self->is_fetching && self->is_proven && self->replica->seal.lineage) {
        self->counted_from = self->position;
        self->progress->is_rebuild = false;
    }
}
