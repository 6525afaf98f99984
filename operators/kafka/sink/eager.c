// The at-least-once sink: rows go to Kafka at once, and an epoch waits until those before its marker are acknowledged.
#include "operators/kafka/sink/ledger.h"
#include "operators/kafka/sink/sender.h"
#include "operators/kafka/sink/stall.h"
#include "operators/sinks/tenure.h"
#include "runtime/memory.h"

#include <poll.h>
#include <stdlib.h>

// This much goes out without waiting for the chain to run dry.
enum { SEND_SIZE = 64 << 10 };

// While nothing waits for acknowledgements they are collected this often. Waking for each would double the wake-ups.
#define COLLECTION_INTERVAL (20 * MILLISECOND)

typedef struct {
    context_t *ctx;
    vitals_t *vitals;
    const kafka_sink_spec_t *spec;
    spool_t spool;
    buffer_t scratch;
    sender_t sender;
    stall_t stall;
    int64_t offered;    // The spool's end when the sender last saw it.
    int64_t owed;       // Its end at the last marker.
    int64_t collect_at; // Or TIME_NEVER.
    bool is_congested, has_ended, has_moved;
} eager_t;

static void reject(void *owner, reject_reason_t reason, const char *why, text_t excerpt) {
    const eager_t *self = owner;
    context_reject(self->ctx, reason, why, NULL, excerpt);
}

static void account(eager_t *self) {
    sender_t *sender = &self->sender;
    self->offered = spool_end(&self->spool);
    self->has_moved |= sender->settled_count > 0;
    spool_drop(&self->spool, sender->settled_count);
    vitals_add(self->vitals, VITAL_OUT, sender->taken_count);
    sender->settled_count = sender->taken_count = 0;

    int64_t size = spool_size(&self->spool);
    vitals_set(self->vitals, VITAL_QUEUED, self->spool.count);
    vitals_set(self->vitals, VITAL_QUEUED_BYTES, size);
    // At a stop the last marker is behind what the pipes hold, so that is taken in over the bound.
    self->is_congested =
        size >= self->spec->max_pending / (self->is_congested ? 2 : 1) && !context_is_paused(self->ctx);
    context_set_congested(self->ctx, self->is_congested);
    context_set_epoch_held(self->ctx, self->spool.start < self->owed);
    context_set_draining(self->ctx, self->has_ended && size > 0);

    bool is_awaited = self->is_congested || self->spool.start < self->owed || self->has_ended ||
                      sender->next < spool_end(&self->spool) || sender->must_retry;
    bool is_watched = is_awaited || size == 0 || self->stall.was_told;
    context_watch(self->ctx, is_watched ? sender->client.descriptor : -1, POLLIN);
    if ((size > 0 || sender->fault) && self->collect_at == TIME_NEVER)
        context_wake_at(self->ctx, self->collect_at = context_now(self->ctx) + COLLECTION_INTERVAL);
}

static void poll_eager(void *state) {
    eager_t *self = state;
    sender_t *sender = &self->sender;
    tocsin_error_t err;
    kafka_client_quiet(&sender->client);
    if (tenure_is_over(self->ctx))
        return;
    sender_serve(sender);
    // A message that failed stays in the spool, so no epoch can pass it.
    if (!kafka_client_check(&sender->client, &err) ||
        (sender->fault && !sender->must_retry && !sender_explain(sender, &err)))
        context_fail(self->ctx, "%s", err.message);
    bool is_waiting = sender->settled < spool_end(&self->spool);
    int64_t warn_at = stall_watch(&self->stall, is_waiting, self->has_moved || sender->settled_count > 0);
    context_wake_at(self->ctx, self->collect_at = self->stall.was_told ? warn_at : TIME_NEVER);
    account(self);
    self->has_moved = false;
}

static void flush_eager(void *state) {
    eager_t *self = state;
    if (self->offered == spool_end(&self->spool) && !self->is_congested)
        return;
    sender_send(&self->sender);
    account(self);
}

static void take_row(void *state, size_t port, const record_t *record) {
    (void)port;
    eager_t *self = state;
    kafka_sink_encode(self->spec, record->values, &self->scratch, &self->spool);
    if (spool_end(&self->spool) - self->offered >= SEND_SIZE)
        flush_eager(self);
}

static void end_eager(void *state) {
    eager_t *self = state;
    self->has_ended = true;
    sender_send(&self->sender);
    account(self);
}

static void snapshot_eager(void *state, buffer_t *out) {
    (void)out;
    eager_t *self = state;
    self->owed = spool_end(&self->spool);
    sender_send(&self->sender);
    account(self);
}

static void close_eager(void *state) {
    eager_t *self = state;
    sender_close(&self->sender);
    ledger_report_unsent(&self->spool, 0, self->ctx, self->sender.node);
    spool_free(&self->spool);
    buffer_free(&self->scratch);
    free(self);
}

static void *open_eager(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    eager_t *self = memory_zalloc(1, sizeof *self);
    *self = (eager_t){
        .ctx = ctx,
        .vitals = context_vitals(ctx),
        .spec = node->config,
        .sender = {.spec = node->config,
                   .node = node->owner,
                   .spool = &self->spool,
                   .refuse = reject,
                   .owner = self,
                   .shard = context_host(ctx)->shard},
        .stall = {.ctx = ctx, .node = node},
        .collect_at = TIME_NEVER,
    };
    // What an exactly-once run left unpublished goes first.
    if (ledger_restore(&(ledger_t){0}, &self->spool, ctx, err) && sender_open(&self->sender, err))
        return self;
    spool_free(&self->spool);
    close_eager(self);
    return NULL;
}

const operator_t kafka_eager_operator = {
    .name = "kafka",
    .traits = OPERATOR_SINK | OPERATOR_UNHURRIED,
    .open = open_eager,
    .close = close_eager,
    .record = take_row,
    .end = end_eager,
    .poll = poll_eager,
    .flush = flush_eager,
    .snapshot = snapshot_eager,
};
