// The operator: taking rows in, the bound on the queue, and the start and end of a run.
#include "operators/delivery/courier.h"

#include "operators/delivery/retry.h"
#include "operators/sinks/tenure.h"
#include "runtime/memory.h"
#include "runtime/state/stored.h"
#include "runtime/text/units.h"

#include <stdlib.h>
#include <sys/random.h>

// How long closing waits for an answer that is on its way, so that a clean stop does not send its row twice.
#define CLOSING_GRACE (500 * MILLISECOND)
#define CLOSING_STEP (2 * MILLISECOND)

// Taking rows in

static void pass_over_if_sent(void *object, const void *entry) {
    courier_t *self = object;
    const parcel_t *parcel = entry;
    uint32_t all = (1U << self->spec->address_count) - 1;
    arena_reset(&self->scratch);
    if (journal_knows(&self->journal, parcel, &self->scratch)) {
        vitals_add(self->vitals, VITAL_OUT, 1);
        courier_note_receipt(self, parcel, RECEIPT_DELIVERED_BEFORE);
        queue_remove(&self->queue, parcel);
    } else if (parcel->done && (parcel->done & all) == all) {
        // The address that it was waiting for has left the list.
        if (parcel->is_delivered)
            queue_remove(&self->queue, parcel);
        else
            ((parcel_t *)state_change(self->queue.table, parcel))->done = 0;
    }
}

// The tables are loaded only after `open`.
static void start(courier_t *self) {
    if (self->has_started)
        return;
    self->has_started = true;
    journal_recall(&self->journal, self->queue.head);
    state_each(self->queue.table, pass_over_if_sent, self);
    size_t strays = self->firing ? firing_forget_strays(self->firing, &self->lineage) : 0;
    if (strays)
        log_write(LOG_LEVEL_INFO, self->node->owner,
                  "%s %s left to lapse: %s alert was reset, or no longer feeds this sink",
                  count_label((int64_t)strays).text, strays == 1 ? "firing is" : "firings are",
                  strays == 1 ? "its" : "their");
}

static bool is_under_way(const courier_t *self, int64_t number) {
    for (size_t i = 0; i < self->spec->address_count; i++) {
        const address_t *address = &self->addresses[i];
        const numbers_t *numbers = &address->numbers;
        if (address->cargo == CARGO_ROWS && number >= numbers->items[0] && number <= numbers->items[numbers->count - 1])
            return true;
    }
    return false;
}

// Rows that only a lagging address lacks always give way, so that a dead one cannot hold the others. The newest row
// stays, however large it is.
static void make_room(courier_t *self) {
    bool drops_any = self->spec->keys.overflow == OVERFLOW_DROP_OLDEST;
    for (; courier_is_full(self) && self->drop_from < self->queue.tail - drops_any; self->drop_from++) {
        self->drop_from = time_max(self->drop_from, self->queue.head);
        const parcel_t *parcel = queue_find(&self->queue, self->drop_from);
        if (!parcel || (!parcel->is_delivered && drops_any && is_under_way(self, parcel->number)))
            continue;
        if (!parcel->is_delivered && (!drops_any || parcel->number == self->queue.tail - 1))
            return;
        log_limited(&self->drop_limit, LOG_LEVEL_WARNING, self->node->owner,
                    "the queue is at max_queue (%s): dropped its oldest row%s",
                    size_label(self->spec->keys.max_queue).text,
                    parcel->is_delivered ? ", which not every instance has had" : "");
        vitals_add(self->vitals, VITAL_DROPPED, 1);
        courier_note_receipt(self, parcel, RECEIPT_DROPPED);
        queue_remove(&self->queue, parcel);
    }
}

// Once the job is paused or stopping, no more can come than its pipes hold. That is taken in over the bound, since
// the last marker is behind it.
static void push_back(courier_t *self) {
    context_set_congested(self->ctx, false);
    if (!courier_is_full(self) || self->spec->keys.overflow != OVERFLOW_BLOCK || context_must_yield(self->ctx))
        return;
    context_set_congested(self->ctx, true);
    if (!self->has_warned_full)
        log_write(LOG_LEVEL_WARNING, self->node->owner,
                  "the queue is at max_queue (%s): the job takes no more input until rows are delivered",
                  size_label(self->spec->keys.max_queue).text);
    self->has_warned_full = true;
}

static void on_record(void *object, size_t port, const record_t *record) {
    (void)port;
    courier_t *self = object;
    start(self);
    parcel_encode(self->node->inputs[0].from->schema, record->values, self->spec->takes_alerts, &self->encoded);
    parcel_t *parcel = queue_add(&self->queue, buffer_text(&self->encoded));
    parcel->is_alert = self->spec->takes_alerts;
    parcel->queued_at = context_now(self->ctx);
    arena_reset(&self->scratch);
    letter_t letter = parcel_read(parcel, &self->scratch);
    parcel->print = journal_print(&self->journal, &letter, parcel->number, self->spec->replays ? 0 : self->run);
    if (self->firing)
        firing_note(self->firing, &self->lineage, parcel, &self->scratch);
    pass_over_if_sent(self, parcel);
    self->has_news = true;
    make_room(self);
    push_back(self);
}

// Sending them

static void publish(courier_t *self) {
    bool is_down = false;
    bool is_busy = self->queue.undelivered > 0;
    for (size_t i = 0; i < self->spec->address_count; i++) {
        const address_t *address = &self->addresses[i];
        is_down |= address_is_down(address);
        is_busy |= !address_is_down(address) && (address->cargo != CARGO_NONE || address->failures);
    }
    vitals_set(self->vitals, VITAL_QUEUED, self->queue.undelivered);
    vitals_set(self->vitals, VITAL_QUEUED_BYTES, self->queue.bytes);
    vitals_set(self->vitals, VITAL_DISCONNECTED, is_down);
    context_set_draining(self->ctx, is_busy);
    self->has_warned_full &= self->queue.undelivered > 0;
    push_back(self);
}

// Times are by the wall clock. If that is set back, no wait may grow by as much.
static void bound_waits(const courier_t *self, address_t *address, int64_t now) {
    const delivery_keys_t *keys = &self->spec->keys;
    address->retry_at = time_min(address->retry_at, now + time_max(keys->max_backoff, LONGEST_RETRY_AFTER));
    address->paced_until = time_min(address->paced_until, now + (self->spec->recipient->burst + 1) * keys->pace);
    address->next_round_at = time_min(address->next_round_at, now + keys->resend);
}

static void poll_courier(void *object) {
    courier_t *self = object;
    if (tenure_is_over(self->ctx))
        return;
    start(self);
    self->has_news = false;
    int64_t patience = self->transport->work(self->transport);
    int64_t now = context_now(self->ctx);
    int64_t wake_at = time_add(now, patience);
    if (self->spec->keys.stale_after != TIME_NEVER)
        stale_watch(&self->stale, board_read_owner(context_host(self->ctx)->board, self->node->owner, VITAL_WATERMARK),
                    now);
    for (size_t i = 0; i < self->spec->address_count; i++) {
        address_t *address = &self->addresses[i];
        attempt_t attempt;
        if (address->cargo != CARGO_NONE && self->transport->collect(self->transport, i, &attempt))
            courier_settle(self, address, &attempt, now);
        if (address->cargo != CARGO_NONE)
            continue;
        bound_waits(self, address, now);
        int64_t due = courier_dispatch(self, address, now);
        wake_at = time_min(wake_at, address->cargo == CARGO_NONE ? due : TIME_MIN);
    }
    make_room(self);
    context_wake_at(self->ctx, wake_at);
    publish(self);
}

static void flush(void *object) {
    courier_t *self = object;
    if (self->has_news)
        poll_courier(self);
    else
        push_back(self);
}

// The start and the end

static void on_end(void *object) {
    courier_t *self = object;
    self->has_ended = true;
    poll_courier(self);
}

static void snapshot(void *object, buffer_t *out) {
    courier_t *self = object;
    pack_integer(out, (int64_t)self->journal.generation);
    pack_integer(out, self->queue.tail);
    if (self->journal.seal)
        pack_integer(out, (int64_t)self->journal.seal);
    self->has_handed_over = context_host(self->ctx)->shard && context_is_stopping(self->ctx);
}

// With no store, the only epoch is the last. Failing after it lets the other sinks finish first.
static void committed(void *object) {
    courier_t *self = object;
    if (!context_host(self->ctx)->store && !context_is_frozen(self->ctx) && self->has_ended && self->queue.undelivered)
        context_fail(self->ctx, "%s %s not delivered, and with no checkpoint folder there is nowhere to keep %s",
                     count_label(self->queue.undelivered).text, self->queue.undelivered == 1 ? "row was" : "rows were",
                     self->queue.undelivered == 1 ? "it" : "them");
}

// The tables are gone by now, so only the journal can learn of an answer.
static void await_answer(courier_t *self) {
    address_t *address = &self->addresses[0];
    if (self->firing || address->cargo == CARGO_NONE || address_is_down(address))
        return;
    for (int64_t waited = 0; waited < CLOSING_GRACE && !tenure_is_over(self->ctx); waited += CLOSING_STEP) {
        attempt_t attempt;
        self->transport->work(self->transport);
        if (self->transport->collect(self->transport, 0, &attempt)) {
            int64_t count = (int64_t)courier_note_delivery(self, address, &attempt);
            vitals_add(self->vitals, VITAL_OUT, count);
            self->queue.undelivered = time_max(self->queue.undelivered - count, 0);
            return;
        }
        nanosleep(&(struct timespec){.tv_nsec = CLOSING_STEP * 1000}, NULL);
    }
}

static void report_leftovers(courier_t *self) {
    int64_t count = self->queue.undelivered;
    bool is_kept = context_host(self->ctx)->store != NULL;
    vitals_set(self->vitals, VITAL_QUEUED, count);
    if (count == 0 || !self->has_started || context_is_handed_on(self->ctx))
        return;
    if (context_host(self->ctx)->shard) {
        tenure_report_unwritten(self->ctx, self->node->owner, count);
        return;
    }
    if (!is_kept)
        vitals_add(self->vitals, VITAL_DROPPED, count);
    log_write(LOG_LEVEL_WARNING, self->node->owner, "%s %s undelivered, and %s", count_label(count).text,
              count == 1 ? "row is" : "rows are",
              is_kept ? "left for the next run" : "lost: there is no checkpoint folder");
}

static void close_courier(void *object) {
    courier_t *self = object;
    if (self->transport) {
        await_answer(self);
        self->transport->close(self->transport);
        report_leftovers(self);
    }
    for (size_t i = 0; i < self->spec->address_count; i++) {
        numbers_free(&self->addresses[i].numbers);
        numbers_free(&self->addresses[i].prints);
        buffer_free(&self->addresses[i].body);
        buffer_free(&self->addresses[i].round.keys);
    }
    free(self->addresses);
    free(self->receipts);
    journal_close(&self->journal);
    lineage_free(&self->lineage);
    stale_free(&self->stale);
    arena_free(&self->scratch);
    buffer_free(&self->encoded);
    free(self);
}

// A new generation or seal is stored at once. Were it left to the first epoch, a crash before that would look like
// --reset-state, and the journal could not be believed. No actor is running yet, so nothing else writes.
static bool store_generation(courier_t *self, store_t *store, tocsin_error_t *err) {
    buffer_t key = {0};
    batch_t batch = {0};
    stored_key(&key, self->node->name, STORED_OWN);
    snapshot(self, &self->encoded);
    batch_put(&batch, buffer_text(&key), buffer_text(&self->encoded));
    bool ok = store->write(store, &batch, err);
    batch_free(&batch);
    buffer_free(&key);
    return ok;
}

static bool restore(courier_t *self, tocsin_error_t *err) {
    const host_t *host = context_host(self->ctx);
    unpacker_t in = {.rest = context_restored(self->ctx)};
    bool is_new = in.rest.size == 0;
    uint64_t generation = is_new ? self->run : (uint64_t)unpack_integer(&in);
    int64_t tail = is_new ? 0 : unpack_integer(&in);
    uint64_t seal = in.rest.size ? (uint64_t)unpack_integer(&in) : 0;
    if (in.failed || tail < 0)
        return tocsin_error_set(err, TOCSIN_ERROR_STATE,
                                "its stored queue is damaged; to discard it, run with --reset-state %s",
                                self->node->owner);
    queue_open(&self->queue, self->ctx, tail);
    // A receiver that needs reminding takes a repeat for one, so it needs no journal.
    if (self->spec->keys.resend) {
        self->firing = firing_table(self->ctx);
        if (!lineage_open(&self->lineage, host, self->node, self->run, err))
            return false;
    }
    const char *folder = host->store && !self->firing ? host_folder(host) : NULL;
    journal_open(&self->journal, folder, self->node->owner, generation);
    bool has_new_seal = host->shard && folder && journal_seal(&self->journal, seal, self->run | 1);
    return !(is_new || has_new_seal) || !folder || store_generation(self, host->store, err);
}

static void *open_courier(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    const delivery_spec_t *spec = node->config;
    courier_t *self = memory_alloc(sizeof *self);
    *self = (courier_t){.spec = spec,
                        .node = node,
                        .ctx = ctx,
                        .vitals = context_vitals(ctx),
                        .addresses = memory_zalloc(spec->address_count, sizeof(address_t)),
                        .journal.descriptor = -1};
    for (size_t i = 0; i < spec->address_count; i++)
        self->addresses[i] = (address_t){.index = i, .down_since = TIME_NEVER};
    stale_init(&self->stale, &self->queue, spec->keys.stale_after);
    if (getrandom(&self->run, sizeof self->run, 0) != sizeof self->run)
        tocsin_error_system(err, "cannot draw a random number");
    else if (restore(self, err))
        self->transport = spec->recipient->open(spec, ctx, err);
    if (self->transport)
        return self;
    close_courier(self);
    return NULL;
}

const operator_t courier_operator = {
    .name = "deliver",
    .traits = OPERATOR_SINK | OPERATOR_ALONE,
    .open = open_courier,
    .close = close_courier,
    .record = on_record,
    .end = on_end,
    .poll = poll_courier,
    .flush = flush,
    .snapshot = snapshot,
    .committed = committed,
};
