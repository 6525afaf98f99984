// A hop's sender. Rows go to the partition that has their key. Time goes with them, and to the other partitions once
// a tick.
#include "operators/kafka/cluster/postings.h"
#include "operators/kafka/hop/carrier.h"
#include "operators/kafka/hop/marks.h"
#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <poll.h>
#include <stdlib.h>

enum { MOST_WAITING = 4 << 20, SEND_SIZE = 256 << 10 };

typedef struct {
    context_t *ctx;
    const hop_t *hop;
    shard_t *shard;
    arena_t arena;
    manifest_t manifest;
    const shard_feed_t **feeds; // Of the sources and receivers upstream.
    size_t feed_count;

    mailbag_t *bags;
    size_t waiting; // Bytes, in all of them.
    size_t offered; // What that was when the carrier last looked.
    buffer_t key;
    marks_t marks;
    carrier_t carrier;

    int64_t announced;    // The watermark that every bag has been told.
    int64_t announced_at; // By the monotonic clock.
    bool seems_idle;      // To the receivers. At a start they may still think so.
} sender_t;

static void add_time(sender_t *self, mailbag_t *bag, item_kind_t kind, int64_t time, int64_t until) {
    size_t count = bag->count;
    envelope_t *envelope = mailbag_open(bag, &self->manifest, self->shard->index);
    size_t before = bag->count == count ? envelope->bytes.size : 0;
    envelope_add_time(envelope, kind, time, until);
    self->waiting += envelope->bytes.size - before;
}

static void tell_all(sender_t *self, item_kind_t kind, int64_t time, int64_t until) {
    for (size_t i = 0; i < self->shard->count; i++)
        add_time(self, &self->bags[i], kind, time, until);
}

static void tell_watermark(sender_t *self, mailbag_t *bag) {
    int64_t watermark = context_watermark(self->ctx);
    if (watermark > bag->told)
        add_time(self, bag, ITEM_TIME, bag->told = watermark, 0);
}

static bool may_pulse(const sender_t *self, int64_t now) {
    bool is_proved = context_inputs_are_idle(self->ctx);
    for (size_t i = 0; i < self->feed_count; i++)
        is_proved &= now < atomic_load(&self->feeds[i]->proved_until);
    return is_proved;
}

// A pulse behind an envelope that is stuck would be old news by the time that it arrived.
static void announce(sender_t *self, int64_t now) {
    bool pulses = may_pulse(self, now);
    self->announced = context_watermark(self->ctx);
    self->announced_at = now;
    self->seems_idle |= pulses;
    for (mailbag_t *bag = self->bags; bag < self->bags + self->shard->count; bag++) {
        if (!pulses)
            tell_watermark(self, bag);
        else if (!self->hop->feed || !bag->count)
            add_time(self, bag, ITEM_PULSE, bag->told = self->announced, 0);
    }
}

static void note_waking(sender_t *self) {
    if (self->seems_idle && !context_inputs_are_idle(self->ctx)) {
        self->seems_idle = false;
        tell_all(self, ITEM_ACTIVE, 0, 0);
    }
}

// By the monotonic clock.
static int64_t next_announcement(const sender_t *self) {
    if (context_watermark(self->ctx) > self->announced || (self->waiting && !self->hop->feed))
        return self->announced_at + cluster_tick(self->hop->cluster, self->shard->count);
    if (!context_inputs_are_idle(self->ctx))
        return TIME_NEVER;
    return self->announced_at + hop_pulse_period(self->hop, self->shard->count);
}

static void wake_for_announcement(sender_t *self, int64_t now) {
    int64_t due = next_announcement(self);
    context_wake_at(self->ctx, due == TIME_NEVER || due <= now ? TIME_NEVER : context_now(self->ctx) + (due - now));
}

static void work_directly(sender_t *self) {
    carrier_t *carrier = &self->carrier;
    tocsin_error_t err;
    if (shard_has_lapsed(self->shard))
        return;
    if (!carrier_work(carrier, &err))
        context_fail_with(self->ctx, &err);
    self->offered = self->waiting -= carrier->delivered_bytes;
    vitals_add(context_vitals(self->ctx), VITAL_OUT, carrier->delivered_rows);
    carrier->delivered_bytes = carrier->delivered_rows = 0;
    bool owes = false, has_more = false;
    for (const mailbag_t *bag = self->bags; bag < self->bags + self->shard->count; bag++) {
        owes |= bag->removed < bag->owed;
        has_more |= bag->count > 1;
    }
    // At a stop the last marker is behind what the pipes hold, so that is taken in over the bound.
    bool is_congested = self->waiting >= MOST_WAITING && !context_is_paused(self->ctx);
    context_set_epoch_held(self->ctx, owes);
    context_set_congested(self->ctx, is_congested);
    // To wake for every acknowledgement would double the wake-ups.
    context_watch(self->ctx, owes || has_more || is_congested ? carrier->client.descriptor : -1, POLLIN);
}

static void await_epoch(sender_t *self, int64_t now) {
    bool is_full = self->waiting >= MOST_WAITING;
    bool must_take = context_expects_marker(self->ctx) || context_is_paused(self->ctx);
    context_set_congested(self->ctx, is_full && !must_take);
    bool wants_epoch = self->waiting >= MOST_WAITING / 2 || now >= next_announcement(self);
    context_set_staging(self->ctx, wants_epoch ? STAGING_WANTS_EPOCH : 0);
}

static void flush_sender(void *state) {
    sender_t *self = state;
    int64_t now = clock_read(CLOCK_MONOTONIC);
    note_waking(self);
    if (!self->hop->feed) {
        await_epoch(self, now);
    } else if (now >= next_announcement(self)) {
        work_directly(self);
        announce(self, now);
    }
    if (self->hop->feed)
        work_directly(self);
    wake_for_announcement(self, now);
    vitals_set(context_vitals(self->ctx), VITAL_QUEUED_BYTES, (int64_t)self->waiting);
}

static void poll_sender(void *state) {
    sender_t *self = state;
    if (self->hop->feed)
        kafka_client_quiet(&self->carrier.client);
    flush_sender(self);
}

static void refuse_row(sender_t *self, const record_t *record, size_t size) {
    buffer_t why = {0};
    buffer_printf(&why, "the row takes %s, and one may take half of [cluster] max_message, which is %s",
                  size_label((int64_t)size).text, size_label(self->hop->cluster->max_message).text);
    context_reject_row(self->ctx, REJECT_TOO_LARGE, buffer_string(&why), self->hop->schema, record->values);
    buffer_free(&why);
}

static void take_row(void *state, size_t port, const record_t *record) {
    (void)port;
    sender_t *self = state;
    const hop_t *hop = self->hop;
    note_waking(self);
    key_of_row(&self->key, hop->schema, record->values, hop->keys);
    mailbag_t *bag = &self->bags[shard_of_key(buffer_text(&self->key), self->shard->count)];
    tell_watermark(self, bag);
    size_t count = bag->count;
    envelope_t *envelope = mailbag_open(bag, &self->manifest, self->shard->index);
    envelope_t before = *envelope;
    envelope_add_row(envelope, &self->manifest, record, hop->feed ? marks_number(&self->marks, *self->feeds) : NULL);
    size_t size = envelope->bytes.size - before.bytes.size;
    if (size > (size_t)hop->cluster->max_message / 2) {
        before.bytes = (buffer_t){envelope->bytes.data, before.bytes.size, envelope->bytes.capacity};
        *envelope = before;
        refuse_row(self, record, size);
    }
    self->waiting += envelope->bytes.size - (bag->count == count ? before.bytes.size : 0);
    if (self->waiting - self->offered < SEND_SIZE)
        return;
    flush_sender(self);
    self->offered = self->waiting;
}

static void take_notice(void *state, const notice_t *notice) {
    if (notice->kind == NOTICE_ORIGIN)
        tell_all(state, notice->until == ORIGIN_RESUMED ? ITEM_RESUMPTION : ITEM_ORIGIN, notice->time, 0);
    else if (notice->kind == NOTICE_OUTAGE)
        tell_all(state, ITEM_OUTAGE, notice->time, notice->until);
}

// Having this gives it a watermark.
static int64_t hold_nothing(void *state, int64_t watermark) {
    (void)state;
    return watermark;
}

static void post_all(sender_t *self) {
    announce(self, clock_read(CLOCK_MONOTONIC));
    for (size_t i = 0; i < self->shard->count; i++) {
        mailbag_t *bag = &self->bags[i];
        for (int64_t place = 0; bag->count; place++) {
            posting_add(self->ctx, &(posting_t){POSTING_MESSAGE, self->hop->topic, (int32_t)i, place,
                                                buffer_text(&bag->envelopes->bytes)});
            vitals_add(context_vitals(self->ctx), VITAL_OUT, bag->envelopes->rows);
            mailbag_remove(bag);
        }
    }
    self->waiting = self->offered = 0;
}

static void snapshot_sender(void *state, buffer_t *out) {
    sender_t *self = state;
    marks_save(&self->marks, out);
    note_waking(self);
    if (!self->hop->feed)
        post_all(self);
    for (mailbag_t *bag = self->bags; bag < self->bags + self->shard->count; bag++) {
        bag->owed = bag->removed + (int64_t)bag->count;
        bag->is_open = false;
    }
    flush_sender(self);
}

static void list_feeds(sender_t *self, const plan_node_t *node, bool *is_listed) {
    if (is_listed[node->index])
        return;
    is_listed[node->index] = true;
    if (node->traits & OPERATOR_SOURCE) {
        self->feeds = arena_grow(&self->arena, self->feeds, self->feed_count, sizeof(shard_feed_t *));
        self->feeds[self->feed_count++] = &self->shard->feeds[node->index];
    }
    for (size_t i = 0; i < node->input_count; i++)
        list_feeds(self, node->inputs[i].from, is_listed);
}

static void close_sender(void *state) {
    sender_t *self = state;
    carrier_close(&self->carrier);
    for (size_t i = 0; i < self->shard->count; i++)
        mailbag_free(&self->bags[i]);
    marks_free(&self->marks);
    buffer_free(&self->key);
    arena_free(&self->arena);
    free(self);
}

static void *open_sender(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    const host_t *host = context_host(ctx);
    sender_t *self = memory_alloc(sizeof *self);
    *self =
        (sender_t){.ctx = ctx, .hop = node->config, .shard = host->shard, .announced = TIME_MIN, .seems_idle = true};
    self->manifest = manifest_make(self->hop, &self->arena);
    self->bags = ARENA_NEW(&self->arena, mailbag_t, self->shard->count);
    for (size_t i = 0; i < self->shard->count; i++)
        self->bags[i].told = TIME_MIN;
    self->carrier = (carrier_t){.bags = self->bags, .bag_count = self->shard->count};
    list_feeds(self, node, ARENA_NEW(&self->arena, bool, host->plan->node_count));
    unpacker_t in = {.rest = context_restored(ctx)};
    if (in.rest.size)
        marks_restore(&self->marks, &in);
    if (in.failed)
        tocsin_error_set(err, TOCSIN_ERROR_STATE, "its stored position in %s is damaged", self->hop->topic);
    else if (!self->hop->feed || carrier_open(&self->carrier, self->hop, node->owner, err))
        return self;
    close_sender(self);
    return NULL;
}

const operator_t hop_sender_operator = {
    .name = "send",
    .traits = OPERATOR_SINK | OPERATOR_RELAYS | OPERATOR_UNHURRIED,
    .open = open_sender,
    .close = close_sender,
    .record = take_row,
    .notice = take_notice,
    .hold = hold_nothing,
    .poll = poll_sender,
    .flush = flush_sender,
    .snapshot = snapshot_sender,
};
