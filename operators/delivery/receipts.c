// Receipts are a ring in memory, in which a row is known by its print.
#include "operators/delivery/courier.h"

#include "runtime/memory.h"

enum { RECEIPTS = 4096, PARCELS_PER_SLICE = 4096 };

void courier_note_receipt(courier_t *self, const parcel_t *parcel, receipt_kind_t kind) {
    // With several addresses, one delivery outweighs whatever the others do.
    if (!parcel->is_alert || parcel->is_delivered)
        return;
    if (!self->receipts)
        self->receipts = memory_zalloc(RECEIPTS, sizeof *self->receipts);
    self->receipts[self->receipt_count++ % RECEIPTS] = (receipt_t){parcel->print, context_now(self->ctx), kind};
}

static uint64_t print_of(const courier_t *self, text_t id, text_t status) {
    const value_t alert[ALERT_COLUMNS] = {[ALERT_ID] = value_text(id), [ALERT_STATUS] = value_text(status)};
    return journal_print(&self->journal, &(letter_t){.alert = alert}, 0, 0);
}

// True once something is known of the row.
static bool find_receipt(const courier_t *self, receipt_t *receipt) {
    for (size_t back = 1; back <= self->receipt_count && back <= RECEIPTS; back++) {
        const receipt_t *noted = &self->receipts[(self->receipt_count - back) % RECEIPTS];
        if (noted->print == receipt->print) {
            *receipt = *noted;
            break;
        }
    }
    return receipt->kind != RECEIPT_UNKNOWN;
}

static void read_health(const courier_t *self, tracing_t *tracing) {
    tracing->last_fault = self->last_fault;
    tracing->failures = 0;
    for (size_t i = 0; i < self->spec->address_count; i++)
        if (self->addresses[i].failures > tracing->failures) {
            tracing->failures = self->addresses[i].failures;
            tracing->retry_at = self->addresses[i].retry_at;
        }
}

bool courier_trace(void *instance, text_t id, bool has_resolved, tracing_t *tracing) {
    const courier_t *self = instance;
    tracing->firing.print = print_of(self, id, TEXT("firing"));
    tracing->resolution.print = print_of(self, id, TEXT("resolved"));
    tracing->cursor = time_max(tracing->cursor, self->queue.head);
    for (int i = 0; i < PARCELS_PER_SLICE && tracing->cursor < self->queue.tail; i++) {
        const parcel_t *parcel = queue_find(&self->queue, tracing->cursor++);
        if (!parcel || (parcel->print != tracing->firing.print && parcel->print != tracing->resolution.print))
            continue;
        receipt_t *receipt = parcel->print == tracing->firing.print ? &tracing->firing : &tracing->resolution;
        *receipt =
            (receipt_t){parcel->print, parcel->queued_at, parcel->is_delivered ? RECEIPT_DELIVERED : RECEIPT_QUEUED};
    }
    read_health(self, tracing);
    bool has_firing = find_receipt(self, &tracing->firing);
    bool has_resolution = find_receipt(self, &tracing->resolution);
    return !(has_firing && (has_resolution || !has_resolved)) && tracing->cursor < self->queue.tail;
}
