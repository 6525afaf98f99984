// What follows from a receiver's answer, or from the lack of one.
#include "operators/delivery/courier.h"

#include "operators/delivery/retry.h"
#include "runtime/text/units.h"

#include <stdio.h>
#include <xxhash.h>

// A URL is a secret, so an address is known by its place in the list.
static label_t name_of(const courier_t *self, const address_t *address) {
    label_t name = {"the receiver"};
    if (self->spec->address_count > 1)
        snprintf(name.text, sizeof name.text, "instance %zu of %zu", address->index + 1, self->spec->address_count);
    return name;
}

static void mark_done(courier_t *self, const address_t *address, const parcel_t *parcel) {
    uint32_t all = (1U << self->spec->address_count) - 1;
    uint32_t done = parcel->done | 1U << address->index;
    if ((done & all) == all)
        queue_remove(&self->queue, parcel);
    else
        ((parcel_t *)state_change(self->queue.table, parcel))->done = done;
}

size_t courier_note_delivery(courier_t *self, const address_t *address, const attempt_t *attempt) {
    size_t count = attempt->verdict == ATTEMPT_DELIVERED ? address->numbers.count - attempt->rows_left : 0;
    // Backwards, so that a crash half way never leaves a digest's firing known and its resolution not.
    for (size_t i = count; i-- > 0;)
        journal_note(&self->journal, (journal_entry_t){(uint64_t)address->prints.items[i], address->numbers.items[i]});
    return count;
}

static void settle_delivery(courier_t *self, const address_t *address, const attempt_t *attempt) {
    size_t count = courier_note_delivery(self, address, attempt);
    for (size_t i = 0; i < count; i++) {
        const parcel_t *parcel = queue_find(&self->queue, address->numbers.items[i]);
        if (!parcel)
            continue;
        vitals_add(self->vitals, VITAL_OUT, !parcel->is_delivered);
        courier_note_receipt(self, parcel, address->cargo == CARGO_DIGEST ? RECEIPT_DIGESTED : RECEIPT_DELIVERED);
        queue_mark_delivered(&self->queue, parcel);
        mark_done(self, address, parcel);
    }
}

static void settle_refusal(courier_t *self, address_t *address, const attempt_t *attempt) {
    char error[2 * sizeof attempt->why];
    snprintf(error, sizeof error, "%s refused it: %s", name_of(self, address).text, attempt->why);
    if (address->cargo == CARGO_REMINDERS)
        log_limited(&self->answer_limit, LOG_LEVEL_WARNING, self->node->owner, "re-sending what is firing: %s", error);
    if (address->cargo == CARGO_ROWS && address->numbers.count > 1) {
        address->singly_until = address->numbers.items[address->numbers.count - 1] + 1;
        return;
    }
    for (size_t i = 0; i < address->numbers.count; i++) {
        const parcel_t *parcel = queue_find(&self->queue, address->numbers.items[i]);
        if (!parcel)
            continue;
        arena_reset(&self->scratch);
        letter_t letter = parcel_read(parcel, &self->scratch);
        self->encoded.size = 0;
        letter_write_json(&letter, &self->encoded);
        courier_note_receipt(self, parcel, RECEIPT_REFUSED);
        mark_done(self, address, parcel);
        context_reject(self->ctx, REJECT_DELIVER, error, NULL, buffer_text(&self->encoded));
    }
}

static void schedule_retry(courier_t *self, address_t *address, const attempt_t *attempt, int64_t now) {
    const delivery_keys_t *keys = &self->spec->keys;
    uint64_t random = XXH3_64bits_withSeed(&now, sizeof now, self->run + address->index);
    int64_t backoff = retry_backoff(keys->backoff, keys->max_backoff, ++address->failures, random);
    address->retry_at = now + time_max(backoff, attempt->retry_after);
    // A receiver that was down may have forgotten what is firing.
    address->round.at = address->round.keys.size;
    address->next_round_at = TIME_MIN;

    bool is_untried = address->cargo == CARGO_ROWS && address->was_untried && attempt->verdict != ATTEMPT_FAILED;
    const parcel_t *first = is_untried ? queue_find(&self->queue, address->numbers.items[0]) : NULL;
    if (first && first->was_tried)
        ((parcel_t *)state_change(self->queue.table, first))->was_tried = false;
}

static void report_health(courier_t *self, address_t *address, const attempt_t *attempt, int64_t now) {
    const char *sink = self->node->owner;
    bool is_down = attempt->verdict == ATTEMPT_UNSENT || attempt->verdict == ATTEMPT_FAILED;
    if (is_down && !address_is_down(address)) {
        address->down_since = now;
        log_write(LOG_LEVEL_WARNING, sink, "%s is down (%s); rows are queued, and it is retried",
                  name_of(self, address).text, attempt->why);
    } else if (!is_down && address_is_down(address)) {
        log_write(LOG_LEVEL_INFO, sink, "%s is back after %s", name_of(self, address).text,
                  elapsed_label(time_max(now - address->down_since, 0)).text);
        address->down_since = TIME_NEVER;
    }
    if (attempt->verdict == ATTEMPT_THROTTLED)
        log_limited(&self->answer_limit, LOG_LEVEL_WARNING, sink, "%s asks for a slower pace (%s)",
                    name_of(self, address).text, attempt->why);
}

void courier_settle(courier_t *self, address_t *address, const attempt_t *attempt, int64_t now) {
    report_health(self, address, attempt, now);
    if (attempt->verdict != ATTEMPT_DELIVERED)
        self->last_fault = *attempt;
    // From the answer, since the receiver may have seen the request at any time until then.
    if (attempt->verdict != ATTEMPT_UNSENT)
        address->paced_until = time_max(address->paced_until, now) + self->spec->keys.pace;
    if (attempt->verdict == ATTEMPT_DELIVERED || attempt->verdict == ATTEMPT_REFUSED) {
        if (attempt->verdict == ATTEMPT_DELIVERED)
            settle_delivery(self, address, attempt);
        else
            settle_refusal(self, address, attempt);
        address->failures = 0;
        if (address->cargo == CARGO_DIGEST)
            self->stale.folded.count = 0;
    } else {
        schedule_retry(self, address, attempt, now);
    }
    address->cargo = CARGO_NONE;
    self->drop_from = self->queue.head;
}
