// A hop's receiver: the source that reads one partition of a repartition topic.
#include "operators/kafka/cluster/postings.h"
#include "operators/kafka/hop/chorus.h"
#include "operators/kafka/hop/marks.h"
#include "operators/kafka/source/subscription.h"
#include "runtime/memory.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum { MESSAGES_PER_POLL = 1024, BYTES_PER_POLL = 256 << 10 };

// Pulses that change nothing are stored only this often, so that an idle job commits little.
#define LONGEST_UNSTORED MINUTE
// How long idleness lasts after a pulse is overdue.
#define PULSE_PATIENCE (2 * SECOND)

typedef struct {
    context_t *ctx;
    const hop_t *hop;
    const char *name;
    shard_feed_t *feed;
    arena_t arena;
    manifest_t manifest;
    topics_t topics;
    subscription_t subscription;
    partition_t *partition;
    opener_t opener;
    marks_t marks;
    chorus_t chorus;

    int64_t newest; // Event time.
    int64_t told_origin;
    int64_t pulsed_at; // When it last took a pulse, by the monotonic clock.
    int64_t stored_at; // Likewise.
    bool has_started, has_changed, says_idle;
    buffer_t stored;
    log_limit_t log_limit;
} receiver_state_t;

static void notify(const receiver_state_t *self, notice_kind_t kind, int64_t time, int64_t until) {
    context_notify(self->ctx, &(notice_t){kind, time, until});
}

static int64_t fresh_until(const receiver_state_t *self) {
    return self->pulsed_at + hop_pulse_period(self->hop, self->chorus.count) + PULSE_PATIENCE;
}

static void say_idle(receiver_state_t *self, bool is_idle) {
    atomic_store(&self->feed->proved_until, is_idle ? fresh_until(self) : 0);
    if (is_idle != self->says_idle)
        notify(self, is_idle ? NOTICE_IDLE : NOTICE_ACTIVE, 0, 0);
    self->says_idle = is_idle;
}

static void take_row(receiver_state_t *self, size_t sender, const item_t *item) {
    if (!marks_admit(&self->marks, &item->from))
        return;
    chorus_wake(&self->chorus, sender);
    if (self->says_idle)
        say_idle(self, false);
    self->newest = time_max(self->newest, item->time);
    self->has_changed = true;
    context_emit(self->ctx, &(record_t){item->row, item->time, item->arrival});
}

// Not until every sender has been heard. With no row anywhere there is no watermark until a deadline waits for one.
static void tell_origin(receiver_state_t *self) {
    const chorus_t *chorus = &self->chorus;
    if ((chorus->watermark != TIME_MIN || chorus_is_idle(chorus)) && chorus_origin(chorus) != self->told_origin)
        notify(self, NOTICE_ORIGIN, self->told_origin = chorus_origin(chorus), 0);
}

static void take_time(receiver_state_t *self, size_t sender, const item_t *item, int64_t logged_at) {
    chorus_t *chorus = &self->chorus;
    int64_t before = chorus->watermark;
    if (item->kind == ITEM_TIME) {
        chorus_advance(chorus, sender, item->time);
    } else if (item->kind == ITEM_PULSE) {
        chorus_pulse(chorus, sender, item->time, logged_at, context_is_awaited(self->ctx));
        self->pulsed_at = clock_read(CLOCK_MONOTONIC);
    } else if (item->kind == ITEM_ACTIVE) {
        chorus_wake(chorus, sender);
    } else if (item->kind == ITEM_OUTAGE) {
        notify(self, NOTICE_OUTAGE, item->time, item->until);
    } else {
        chorus_offer_origin(chorus, item->time, item->kind == ITEM_RESUMPTION);
    }
    if (before == TIME_MIN || self->told_origin == TIME_MIN)
        tell_origin(self);
    if (self->says_idle && !chorus_is_idle(chorus))
        say_idle(self, false);
    self->has_changed |= item->kind != ITEM_PULSE || chorus->watermark != before;
    context_advance(self->ctx, chorus->watermark);
}

static void reject(const receiver_state_t *self, const rd_kafka_message_t *message, const char *why) {
    char position[sizeof self->partition->label + 32];
    snprintf(position, sizeof position, "%s, offset %" PRId64, self->partition->label, message->offset);
    context_reject(self->ctx, REJECT_DECODE, why, position, TEXT(""));
}

static void take_envelope(receiver_state_t *self, const rd_kafka_message_t *message) {
    opener_t *opener = &self->opener;
    bool is_sound = opener_begin(opener, (text_t){message->payload, message->len}) && opener->sender >= 0 &&
                    (size_t)opener->sender < self->chorus.count;
    int64_t logged_at = time_max(rd_kafka_message_timestamp(message, NULL), 0) * MILLISECOND, rows = 0;
    for (const item_t *item; is_sound && (item = opener_next(opener));) {
        rows += item->kind == ITEM_ROW;
        if (item->kind == ITEM_ROW)
            take_row(self, (size_t)opener->sender, item);
        else
            take_time(self, (size_t)opener->sender, item, logged_at);
    }
    if (rows && opener->lacking >= 0)
        log_limited(&self->log_limit, LOG_LEVEL_WARNING, self->name,
                    "'%s' is NULL in rows from partition %" PRId64 ", which were sent under another topology",
                    self->hop->schema->fields[opener->lacking].name, opener->sender);
    if (opener->format > ENVELOPE_FORMAT && opener->format <= ENVELOPE_LAST_FORMAT)
        context_fail(self->ctx, "%s has format %" PRId64 ", from a newer release; upgrade this member",
                     self->partition->label, opener->format);
    else if (!is_sound || opener->in.failed)
        reject(self, message, "a message of this repartition topic is damaged, or is not Tocsin's");
    self->has_changed |= !is_sound || opener->in.failed;
}

// Returns whether it ran out of messages.
static bool take_messages(receiver_state_t *self) {
    size_t bytes = 0;
    for (int count = 0; count < MESSAGES_PER_POLL && bytes < BYTES_PER_POLL && !context_must_yield(self->ctx);
         count++) {
        fetched_t fetched;
        if (!subscription_next(&self->subscription, &fetched))
            return true;
        bytes += fetched.message->len;
        if (fetched.error)
            reject(self, fetched.message, fetched.error);
        else
            take_envelope(self, fetched.message);
        rd_kafka_message_destroy(fetched.message);
    }
    return false;
}

static void review(receiver_state_t *self) {
    subscription_t *subscription = &self->subscription;
    vitals_t *vitals = context_vitals(self->ctx);
    tocsin_error_t err;
    if (subscription_review(subscription) && !kafka_client_check(&subscription->client, &err))
        context_fail_with(self->ctx, &err);
    vitals_add(vitals, VITAL_DROPPED, subscription->expired);
    subscription->expired = 0;
    vitals_set(vitals, VITAL_DISCONNECTED, subscription->has_complained);
    vitals_set(vitals, VITAL_LAG_MAX, partition_lag(self->partition));
}

// A rule that is added to an old job has not been watching since the origin, and this partition may long have had no
// row.
static void retell(receiver_state_t *self) {
    const chorus_t *chorus = &self->chorus;
    if (chorus->watermark == TIME_MIN)
        return;
    int64_t reached = time_max(self->newest, chorus->watermark);
    self->told_origin = time_max(chorus_origin(chorus), reached);
    notify(self, NOTICE_ORIGIN, self->told_origin, ORIGIN_RESUMED);
    context_advance(self->ctx, chorus->watermark);
}

// Each survey wakes it, so it notices within a second that the pulses have stopped.
static void poll_receiver(void *state) {
    receiver_state_t *self = state;
    review(self);
    if (context_must_yield(self->ctx)) {
        context_wake_at(self->ctx, TIME_MIN);
        return;
    }
    if (!self->has_started)
        retell(self);
    self->has_started = true;
    bool is_dry = take_messages(self);
    bool is_fresh = clock_read(CLOCK_MONOTONIC) < fresh_until(self);
    bool has_read = is_dry && self->subscription.is_connected && !partition_lag(self->partition);
    say_idle(self, chorus_is_idle(&self->chorus) && is_fresh && (has_read || self->says_idle));
    context_wake_at(self->ctx, is_dry ? TIME_NEVER : TIME_MIN);
}

static void snapshot_receiver(void *state, buffer_t *out) {
    receiver_state_t *self = state;
    int64_t now = clock_read(CLOCK_MONOTONIC), next = self->partition->next;
    if (self->has_changed || now - self->stored_at >= LONGEST_UNSTORED) {
        self->stored.size = 0;
        pack_integer(&self->stored, next);
        pack_integer(&self->stored, self->newest);
        chorus_save(&self->chorus, &self->stored);
        marks_save(&self->marks, &self->stored);
        if (next >= 0)
            posting_add(self->ctx,
                        &(posting_t){POSTING_CONSUMED, self->hop->topic, self->partition->id, next, TEXT("")});
        self->has_changed = false;
        self->stored_at = now;
    }
    buffer_append_text(out, buffer_text(&self->stored));
}

static bool restore(receiver_state_t *self, tocsin_error_t *err) {
    unpacker_t in = {.rest = context_restored(self->ctx)};
    buffer_append_text(&self->stored, in.rest);
    if (!in.rest.size)
        return true;
    self->partition->next = time_max(unpack_integer(&in), OFFSET_OLDEST);
    self->newest = unpack_integer(&in);
    chorus_restore(&self->chorus, &in);
    marks_restore(&self->marks, &in);
    return !in.failed ||
           tocsin_error_set(err, TOCSIN_ERROR_STATE, "its stored position in %s is damaged", self->hop->topic);
}

static void close_receiver(void *state) {
    receiver_state_t *self = state;
    subscription_close(&self->subscription);
    opener_free(&self->opener);
    marks_free(&self->marks);
    chorus_free(&self->chorus);
    buffer_free(&self->stored);
    arena_free(&self->arena);
    free(self);
}

static void *open_receiver(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    const hop_t *hop = node->config;
    shard_t *shard = context_host(ctx)->shard;
    receiver_state_t *self = memory_alloc(sizeof *self);
    *self = (receiver_state_t){.ctx = ctx,
                               .hop = hop,
                               .name = node->owner,
                               .feed = &shard->feeds[node->index],
                               .opener.manifest = &self->manifest,
                               .newest = TIME_MIN,
                               .told_origin = TIME_MIN,
                               .pulsed_at = TIME_MIN,
                               .stored_at = clock_read(CLOCK_MONOTONIC)};
    self->manifest = manifest_make(hop, &self->arena);
    self->topics = (topics_t){.entries = {&hop->topic, 1}, .patterns = ARENA_NEW(&self->arena, void *, 1)};
    self->partition = partitions_add(&self->subscription.partitions, hop->topic, (int32_t)shard->index, OFFSET_OLDEST);
    chorus_init(&self->chorus, shard->count, hop->idle_lag);
    scout_orders_t orders = {.keys = &hop->cluster->kafka,
                             .topics = &self->topics,
                             .node = node->owner,
                             .share = {shard->index, shard->count},
                             .shares_properties = true,
                             .discover = MINUTE,
                             .start_time = TIME_NEVER,
                             .fallback_time = TIME_NEVER};
    if (!restore(self, err) || !subscription_open(&self->subscription, &orders, err)) {
        close_receiver(self);
        return NULL;
    }
    context_watch(ctx, self->subscription.client.descriptor, POLLIN);
    return self;
}

const operator_t hop_receiver_operator = {
    .name = "receive",
    .traits = OPERATOR_SOURCE | OPERATOR_LIVE | OPERATOR_RELAYS | OPERATOR_TURNS_AWAY,
    .open = open_receiver,
    .close = close_receiver,
    .poll = poll_receiver,
    .snapshot = snapshot_receiver,
};
