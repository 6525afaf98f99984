// The exactly-once sink: rows are stored in a checkpoint, and published in a transaction once it is durable.
#include "operators/kafka/sink/publisher.h"
#include "operators/kafka/sink/stall.h"
#include "operators/sinks/tenure.h"
#include "runtime/memory.h"

#include <poll.h>
#include <stdlib.h>

// An epoch begins early once this share of the bound is new, so that storing and publishing overlap the next rows.
enum { EPOCHS_PER_BOUND = 4 };

typedef struct {
    context_t *ctx;
    vitals_t *vitals;
    const kafka_sink_spec_t *spec;
    spool_t spool; // From the message numbered `ledger.published` on.
    buffer_t scratch;
    ledger_t ledger; // As of the last snapshot, but for what has been published since.
    publisher_t *publisher;
    stall_t stall;
    bool is_ready;   // The publisher is.
    bool has_stored; // The last snapshot holds messages.

    // The numbers of the first message that is not: in the last snapshot; in a durable one; cleared by a durable one;
    // with the publisher.
    int64_t stored, kept, cleared, given;
    int64_t stored_end, given_end; // The positions of two of those.
} staged_t;

static bool awaits_kafka(const staged_t *self) {
    return self->is_ready ? self->ledger.cleared > self->ledger.published : self->stored > self->ledger.published;
}

static void account(void *state) {
    staged_t *self = state;
    int64_t size = spool_size(&self->spool), bound = self->spec->max_pending;
    vitals_set(self->vitals, VITAL_QUEUED, self->spool.count);
    vitals_set(self->vitals, VITAL_QUEUED_BYTES, size);
    // Where only an epoch can make room, the rows ahead of its marker are taken in over the bound. So too at a stop.
    bool must_take = (context_expects_marker(self->ctx) && !awaits_kafka(self)) || context_is_paused(self->ctx);
    context_set_congested(self->ctx, size >= bound && !must_take);
    bool wants_epoch = (spool_end(&self->spool) - self->stored_end >= bound / EPOCHS_PER_BOUND) ||
                       (self->is_ready && self->ledger.cleared < self->stored);
    unsigned staging = (wants_epoch ? STAGING_WANTS_EPOCH : 0) | (self->has_stored ? STAGING_STORED : 0) |
                       (awaits_kafka(self) ? STAGING_PUBLISHING : 0);
    // A partition raises no alert while it moves, so it does not wait for a Kafka that is away. Its rows go with it.
    bool gives_up = context_host(self->ctx)->shard && context_is_stopping(self->ctx) && self->stall.was_told;
    context_set_staging(self->ctx, gives_up ? 0 : staging);
}

static void release(staged_t *self, bool has_moved) {
    if (self->given <= self->ledger.published) {
        self->given = self->ledger.published;
        self->given_end = self->spool.start;
    }
    if (self->is_ready && self->given < self->cleared) {
        self->given_end = publisher_give(self->publisher, &self->spool, self->given_end, self->cleared - self->given);
        self->given = self->cleared;
    }
    context_wake_at(self->ctx,
                    stall_watch(&self->stall, !self->is_ready || self->given > self->ledger.published, has_moved));
    account(self);
}

static void reject(void *ctx, reject_reason_t reason, const char *why, text_t excerpt) {
    context_reject(ctx, reason, why, NULL, excerpt);
}

static void poll_staged(void *state) {
    staged_t *self = state;
    publisher_news_t news;
    publisher_hear(self->publisher, &news, reject, self->ctx);
    if (tenure_is_over(self->ctx))
        return;
    bool has_moved = news.is_ready && (!self->is_ready || news.published > self->ledger.published);
    if (has_moved) {
        spool_drop(&self->spool, news.published - self->ledger.published);
        self->ledger.published = news.published;
        self->is_ready = true;
        vitals_set(self->vitals, VITAL_OUT, news.delivered);
    }
    if (news.failure.code != TOCSIN_OK)
        context_fail_with(self->ctx, &news.failure);
    else
        release(self, has_moved);
}

static void take_row(void *state, size_t port, const record_t *record) {
    (void)port;
    staged_t *self = state;
    kafka_sink_encode(self->spec, record->values, &self->scratch, &self->spool);
    if (spool_size(&self->spool) >= self->spec->max_pending)
        account(self);
}

// Rows are cleared only once Kafka is known to hold this lineage's marker, so that a marker's absence means something.
static void snapshot_staged(void *state, buffer_t *out) {
    staged_t *self = state;
    self->stored = self->ledger.published + self->spool.count;
    self->stored_end = spool_end(&self->spool);
    if (self->is_ready)
        self->ledger.cleared = self->stored;
    self->has_stored = self->spool.count > 0;
    ledger_save(&self->ledger, &self->spool, out);
    account(self);
}

static void commit_staged(void *state) {
    staged_t *self = state;
    self->kept = self->stored;
    self->cleared = self->ledger.cleared;
    release(self, false);
}

static void close_staged(void *state) {
    staged_t *self = state;
    publisher_destroy(&self->publisher);
    ledger_report_unsent(&self->spool, self->kept - self->ledger.published, self->ctx, self->stall.node->owner);
    spool_free(&self->spool);
    buffer_free(&self->scratch);
    free(self);
}

static void *open_staged(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    staged_t *self = memory_zalloc(1, sizeof *self);
    *self = (staged_t){
        .ctx = ctx, .vitals = context_vitals(ctx), .spec = node->config, .stall = {.ctx = ctx, .node = node}};
    if (!ledger_restore(&self->ledger, &self->spool, ctx, err) ||
        !(self->publisher = publisher_new(self->spec, node->owner, context_host(ctx)->shard, self->ledger, err))) {
        spool_free(&self->spool);
        free(self);
        return NULL;
    }
    self->stored = self->kept = self->ledger.published + self->spool.count;
    self->stored_end = spool_end(&self->spool);
    self->cleared = self->ledger.cleared;
    context_watch(ctx, publisher_descriptor(self->publisher), POLLIN);
    return self;
}

const operator_t kafka_staged_operator = {
    .name = "kafka",
    .traits = OPERATOR_SINK | OPERATOR_UNHURRIED,
    .open = open_staged,
    .close = close_staged,
    .record = take_row,
    .poll = poll_staged,
    .flush = account,
    .snapshot = snapshot_staged,
    .committed = commit_staged,
};
