// The `kafka` source. Its offsets are in the checkpoint; the group only gets a copy, for other tools to show lag by.
#include "operators/kafka/source/source.h"

#include "operators/kafka/cluster/postings.h"
#include "operators/kafka/cluster/spec.h"
#include "operators/kafka/source/pace.h"
#include "operators/kafka/source/unwrap.h"
#include "runtime/memory.h"
#include "runtime/pack.h"
#include "runtime/time/timestamp.h"

#include <poll.h>
#include <stdlib.h>

enum { MESSAGES_PER_POLL = 1024, BYTES_PER_POLL = 1 << 20, FIRST_CONTACT_MS = 2000 };

// A survey renews it each second.
#define PROOF_LIFETIME (1500 * MILLISECOND)

typedef enum { TOMBSTONES_SKIP, TOMBSTONES_KEEP } tombstones_t;

static const char *const tombstone_choices[] = {"skip", "keep", NULL};

typedef struct {
    kafka_keys_t kafka;
    strings_t topics;
    const char *start;
    const char *group;
    strings_t key;
    int tombstones;
    int64_t discover;
    struct settled *settled;
} consumer_keys_t;

// What `define` makes of the keys.
typedef struct settled {
    topics_t topics;
    start_t start;
    int64_t start_time;
} settled_t;

typedef struct {
    source_t *source;
    const consumer_keys_t *keys;
    subscription_t subscription;
    pace_t pace;
    unwrapper_t unwrapper;
    shard_feed_t *feed; // NULL unless it is in a cluster.
    bool posts_offsets; // To the cluster's group.
    bool takes_backlog_only;
    bool has_survey; // That the pace has yet to see.

    bool *is_new_entry;
    int64_t began_at; // The first run that had the new entries.
    rd_kafka_topic_partition_list_t *snapshot_offsets;
    buffer_t offered; // The offsets that were last made ready for the group.
} consumer_t;

static bool settle_start(settled_t *settled, const char *start, problems_t *problems) {
    settled->start_time = TIME_NEVER;
    settled->start = strcmp(start, "earliest") == 0 ? START_EARLIEST
                     : strcmp(start, "latest") == 0 ? START_LATEST
                                                    : START_AT_TIME;
    // A bare number would be read as a year.
    return settled->start != START_AT_TIME ||
           (strchr(start, '-') && timestamp_parse(text_of(start), NULL, &settled->start_time)) ||
           problems_error(problems, "start", PROBLEM_WHOLE,
                          "'start' must be \"earliest\", \"latest\" or a time such as \"2026-03-01T10:00:00Z\"");
}

static bool define_consumer(const void *config, arena_t *arena, connector_facts_t *facts, problems_t *problems) {
    consumer_keys_t *keys = (consumer_keys_t *)config;
    keys->settled = ARENA_NEW(arena, settled_t, 1);
    facts->is_live = facts->replays = true;
    unwrapper_define(facts);
    facts->detail = "kafka";
    for (size_t i = 0; i < keys->topics.count; i++)
        facts->detail = arena_printf(arena, "%s%s%s", facts->detail, i ? ", " : " ", keys->topics.items[i]);
    bool ok = kafka_keys_check(&keys->kafka, consumer_settings, problems);
    ok &= topics_define(&keys->settled->topics, keys->topics, "topics", arena, problems);
    ok &= settle_start(keys->settled, keys->start, problems);
    if (keys->key.count && keys->settled->topics.has_patterns)
        ok = problems_error(problems, "key", PROBLEM_WHOLE,
                            "'key' needs 'topics' to be names: a topic that comes to match a pattern could be "
                            "partitioned in any way");
    if (keys->group && !*keys->group)
        return problems_error(problems, "group", PROBLEM_WHOLE, "'group' is empty; leave it out to commit to none");
    return ok;
}

static void save_offsets(const consumer_t *self, buffer_t *out) {
    const partitions_t *partitions = &self->subscription.partitions;
    pack_array(out, partitions->count);
    for (size_t i = 0; i < partitions->count; i++) {
        const partition_t *partition = partitions->items[i];
        pack_string(out, text_of(partition->topic->name));
        pack_integer(out, partition->id);
        pack_integer(out, partition->is_gone ? OFFSET_OLDEST : partition->next);
        pack_integer(out, partition->track.watermark);
    }
}

// NULL if there is no group, or nothing has moved.
static rd_kafka_topic_partition_list_t *list_offsets(consumer_t *self) {
    if (!self->keys->group && !self->posts_offsets)
        return NULL;
    buffer_t now = {0};
    save_offsets(self, &now);
    bool has_moved = !text_equal(buffer_text(&now), buffer_text(&self->offered));
    buffer_free(&self->offered);
    self->offered = now;
    rd_kafka_topic_partition_list_t *list = NULL;
    for (size_t i = 0; has_moved && i < self->subscription.partitions.count; i++) {
        const partition_t *partition = self->subscription.partitions.items[i];
        if (partition->next < 0 || partition->is_gone)
            continue;
        list = list ? list : rd_kafka_topic_partition_list_new(1);
        rd_kafka_topic_partition_list_add(list, partition->topic->name, partition->id)->offset = partition->next;
    }
    return list;
}

static void commit_consumer(void *state) {
    consumer_t *self = state;
    if (self->snapshot_offsets && self->keys->group)
        scout_commit(self->subscription.scout, &self->snapshot_offsets);
}

static void commit_without_checkpoint(consumer_t *self) {
    if (context_host(self->source->ctx)->store)
        return;
    self->snapshot_offsets = list_offsets(self);
    commit_consumer(self);
}

// An entry of `topics` is stored once its partitions are, so that `start` applies to it only once.
static void snapshot_consumer(void *state, buffer_t *out) {
    consumer_t *self = state;
    strings_t entries = self->keys->topics;
    bool is_settled = self->subscription.is_founded;
    for (size_t i = 0; i < self->subscription.partitions.count; i++)
        is_settled &= self->subscription.partitions.items[i]->next != OFFSET_BY_START;
    pack_integer(out, is_settled ? TIME_NEVER : self->began_at);
    pack_array(out, entries.count);
    for (size_t i = 0; i < entries.count; i++)
        pack_string(out,
                    self->subscription.is_founded || !self->is_new_entry[i] ? text_of(entries.items[i]) : TEXT(""));
    save_offsets(self, out);
    if (self->snapshot_offsets)
        rd_kafka_topic_partition_list_destroy(self->snapshot_offsets);
    self->snapshot_offsets = list_offsets(self);
    for (int i = 0; self->posts_offsets && self->snapshot_offsets && i < self->snapshot_offsets->cnt; i++) {
        const rd_kafka_topic_partition_t *at = &self->snapshot_offsets->elems[i];
        posting_add(self->source->ctx, &(posting_t){POSTING_OFFSET, at->topic, at->partition, at->offset, TEXT("")});
    }
}

static void restore(consumer_t *self, unpacker_t *stored) {
    strings_t entries = self->keys->topics;
    partitions_t *partitions = &self->subscription.partitions;
    self->began_at = unpack_integer(stored);
    for (size_t left = unpack_array(stored); left > 0; left--) {
        text_t known = unpack_string(stored);
        for (size_t i = 0; i < entries.count; i++)
            self->is_new_entry[i] &= !text_equal(known, text_of(entries.items[i]));
    }
    arena_t arena = {0};
    for (size_t left = unpack_array(stored); left > 0; left--) {
        const char *topic = arena_string(&arena, unpack_string(stored));
        int64_t id = unpack_integer(stored), next = unpack_integer(stored), watermark = unpack_integer(stored);
        stored->failed |= id < 0 || id >= SURVEY_PARTITION_LIMIT || next < OFFSET_OLDEST;
        if (!stored->failed && topics_find(&self->keys->settled->topics, topic) >= 0)
            partitions_add(partitions, topic, (int32_t)id, next)->track.watermark = watermark;
    }
    arena_free(&arena);
}

static void publish_lag(consumer_t *self) {
    const partitions_t *partitions = &self->subscription.partitions;
    int64_t least = INT64_MAX, most = 0, total = 0, count = 0;
    for (size_t i = 0; i < partitions->count; i++) {
        if (partitions->items[i]->end < 0)
            continue;
        int64_t lag = partition_lag(partitions->items[i]);
        least = time_min(least, lag);
        most = time_max(most, lag);
        total += lag;
        count++;
    }
    vitals_t *vitals = self->source->vitals;
    vitals_set(vitals, VITAL_LAG_MIN, count ? least : 0);
    vitals_set(vitals, VITAL_LAG_MEAN, count ? (total + count - 1) / count : 0);
    vitals_set(vitals, VITAL_LAG_MAX, most);
}

// A topic that has grown, or is made later, may send a key's rows to another partition than the one with its state.
static void check_declared_key(const consumer_t *self) {
    const survey_t *survey = &self->subscription.survey;
    size_t wanted = self->subscription.orders.share.count;
    for (size_t entry = 0; self->feed && self->keys->key.count && entry < self->keys->topics.count; entry++) {
        size_t count = 0;
        for (size_t i = 0; i < survey->listed; i++)
            count += survey->sightings[i].entry == (int)entry;
        if (count && count != wanted)
            context_fail(self->source->ctx,
                         "the topic %s now has %zu partitions and the job has %zu, so 'key' no longer says where a "
                         "key's rows are",
                         self->keys->topics.items[entry], count, wanted);
    }
}

// This also goes on while the source must yield, which is when its lag matters most.
static void review(void *state) {
    consumer_t *self = state;
    if (!subscription_review(&self->subscription))
        return;
    self->has_survey = true;
    check_declared_key(self);
    vitals_add(self->source->vitals, VITAL_DROPPED, self->subscription.expired);
    self->subscription.expired = 0;
    publish_lag(self);
    commit_without_checkpoint(self);
}

// So that what is sent once the job says that it is running is not taken for history.
static void await_first_contact(consumer_t *self) {
    struct pollfd watch = {.fd = self->subscription.client.descriptor, .events = POLLIN};
    while (!self->has_survey && poll(&watch, 1, FIRST_CONTACT_MS) > 0)
        review(self);
    kafka_client_wake(&self->subscription.client);
}

static void close_consumer(void *state) {
    consumer_t *self = state;
    if (self->subscription.scout)
        commit_without_checkpoint(self);
    if (self->snapshot_offsets)
        rd_kafka_topic_partition_list_destroy(self->snapshot_offsets);
    subscription_close(&self->subscription);
    unwrapper_free(&self->unwrapper);
    buffer_free(&self->offered);
    free(self->is_new_entry);
    free(self);
}

static void join_cluster(consumer_t *self, scout_orders_t *orders) {
    const host_t *host = context_host(self->source->ctx);
    arena_t arena = {0};
    self->feed = &host->shard->feeds[context_node(self->source->ctx)->index];
    self->posts_offsets = strcmp(kafka_keys_brokers(&self->keys->kafka, &arena),
                                 kafka_keys_brokers(&host->plan->cluster->kafka, &arena)) == 0;
    orders->share = (lane_t){host->shard->index, host->shard->count};
    arena_free(&arena);
}

static void *open_consumer(const void *config, source_t *source, unpacker_t *restored, tocsin_error_t *err) {
    const consumer_keys_t *keys = config;
    const settled_t *settled = keys->settled;
    consumer_t *self = memory_zalloc(1, sizeof *self);
    self->source = source;
    self->keys = keys;
    self->takes_backlog_only = context_host(source->ctx)->takes_backlog_only;
    self->began_at = TIME_NEVER;
    self->is_new_entry = memory_alloc(keys->topics.count * sizeof *self->is_new_entry);
    memset(self->is_new_entry, true, keys->topics.count * sizeof *self->is_new_entry);
    self->subscription = (subscription_t){.start = settled->start, .is_new_entry = self->is_new_entry, .merges = true};
    if (restored)
        restore(self, restored);
    bool is_latest = settled->start == START_LATEST;
    scout_orders_t orders = {.keys = &keys->kafka,
                             .topics = &settled->topics,
                             .node = source->name,
                             .group = keys->group,
                             .discover = keys->discover,
                             .start_time = is_latest ? self->began_at : settled->start_time};
    self->began_at = time_min(self->began_at, context_now(source->ctx));
    orders.fallback_time = is_latest ? self->began_at : TIME_NEVER;
    if (context_host(source->ctx)->shard)
        join_cluster(self, &orders);
    unwrapper_init(&self->unwrapper, source, keys->tombstones == TOMBSTONES_KEEP);
    pace_init(&self->pace, source, &self->subscription);
    if (!subscription_open(&self->subscription, &orders, err)) {
        close_consumer(self);
        return NULL;
    }
    if (is_latest && memchr(self->is_new_entry, true, keys->topics.count))
        await_first_contact(self);
    context_watch(source->ctx, self->subscription.client.descriptor, POLLIN);
    return self;
}

// Returns whether it ran out of messages.
static bool take_messages(consumer_t *self) {
    size_t bytes = 0;
    for (int count = 0; count < MESSAGES_PER_POLL && bytes < BYTES_PER_POLL; count++) {
        fetched_t fetched;
        if (context_must_yield(self->source->ctx))
            return false;
        if (!subscription_next(&self->subscription, &fetched))
            return true;
        bytes += fetched.message->len;
        if (self->feed) {
            self->feed->topic = fetched.partition->topic->name;
            self->feed->partition = fetched.partition->id;
            self->feed->offset = fetched.message->offset;
        }
        pace_hear(&self->pace, fetched.partition);
        unwrapper_take(&self->unwrapper, &fetched);
        rd_kafka_message_destroy(fetched.message);
    }
    return false;
}

static bool poll_consumer(void *state) {
    consumer_t *self = state;
    source_t *source = self->source;
    review(self);
    tocsin_error_t err;
    if (self->has_survey && !kafka_client_check(&self->subscription.client, &err))
        context_fail(source->ctx, "%s", err.message);
    if (self->has_survey)
        pace_take_survey(&self->pace);
    self->has_survey = false;
    bool is_dry = take_messages(self);
    if (!is_dry)
        source_wake_at(source, TIME_MIN);
    if (vitals_get(source->vitals, VITAL_LAG_MAX))
        publish_lag(self);
    bool is_caught_up = pace_settle(&self->pace, is_dry);
    if (self->feed)
        atomic_store(&self->feed->proved_until, is_caught_up ? clock_read(CLOCK_MONOTONIC) + PROOF_LIFETIME : 0);
    return self->takes_backlog_only ? subscription_has_met_goals(&self->subscription) : is_caught_up;
}

kafka_source_facts_t kafka_source_facts(const plan_node_t *source) {
    const source_config_t *config = ((const source_spec_t *)source->config)->config;
    const consumer_keys_t *keys = config->connector_config;
    int64_t idle = config->keys.idle == TIME_NEVER ? 0 : config->keys.idle;
    return (kafka_source_facts_t){&keys->kafka, &keys->settled->topics, keys->key,
                                  time_add(config->keys.watermark, idle), config->keys.outage_after != TIME_NEVER};
}

#define KEY(field, kind) .name = #field, .type = (kind), .offset = offsetof(consumer_keys_t, field)

static const option_t options[] = {
    KAFKA_OPTIONS(consumer_keys_t),
    {KEY(topics, OPTION_STRINGS), .required = true, .help = "Names, or regular expressions that begin with ^."},
    {KEY(start, OPTION_STRING), .fallback = "earliest",
     .help = "Where a first run begins: \"earliest\", \"latest\", or a time such as \"2026-03-01T10:00:00Z\"."},
    {KEY(group, OPTION_STRING), .help = "A consumer group that gets a copy of the offsets, for tools that show lag."},
    {KEY(key, OPTION_STRINGS),
     .help = "For a [cluster]: the columns that the topics are partitioned by. Steps keyed by them need no "
             "repartition topic."},
    {KEY(tombstones, OPTION_CHOICE), .fallback = "skip", .choices = tombstone_choices,
     .help = "keep makes a row of NULLs, with `_tombstone` true, of a message that has no value."},
    {KEY(discover, OPTION_DURATION), .fallback = "5s", .min = "100ms", .max = "1h",
     .help = "How often to look for new partitions and topics."},
    {0},
};

static const connector_t connector = {
    .define = define_consumer,
    .open = open_consumer,
    .close = close_consumer,
    .poll = poll_consumer,
    .turn_away = review,
    .snapshot = snapshot_consumer,
    .committed = commit_consumer,
};

const source_type_t kafka_source = {
    .name = "kafka",
    .help = "Reads every partition of some Kafka topics.",
    .options = options,
    .config_size = sizeof(consumer_keys_t),
    .connector = &connector,
};
