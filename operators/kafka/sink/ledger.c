#include "operators/kafka/sink/ledger.h"

#include "operators/sinks/tenure.h"
#include "runtime/log.h"
#include "runtime/text/units.h"

#include <sys/random.h>

enum { LEDGER_FORMAT = 1 };

bool ledger_draw(int64_t *number_p, tocsin_error_t *err) {
    uint64_t bits = 0;
    if (getrandom(&bits, sizeof bits, 0) != sizeof bits)
        return tocsin_error_system(err, "cannot draw a random number");
    *number_p = (int64_t)(bits >> 1 | 1);
    return true;
}

void ledger_save(const ledger_t *self, const spool_t *spool, buffer_t *out) {
    pack_integer(out, LEDGER_FORMAT);
    pack_integer(out, self->lineage);
    pack_integer(out, self->published);
    pack_integer(out, self->cleared);
    pack_array(out, 2 * (size_t)spool->count);
    for (int64_t at = spool->start; at < spool_end(spool); at += spooled_span(spool_at(spool, at))) {
        const spooled_t *message = spool_at(spool, at);
        if (message->has_key)
            pack_bytes(out, spooled_key(message));
        else
            pack_nil(out);
        pack_bytes(out, spooled_value(message));
    }
}

bool ledger_restore(ledger_t *self, spool_t *spool, const context_t *ctx, tocsin_error_t *err) {
    unpacker_t in = {.rest = context_restored(ctx)};
    *self = (ledger_t){0};
    if (!in.rest.size)
        return ledger_draw(&self->lineage, err);
    if (unpack_integer(&in) > LEDGER_FORMAT)
        return tocsin_error_set(err, TOCSIN_ERROR_STATE, "its stored rows are from a newer release; upgrade to resume");
    self->lineage = unpack_integer(&in);
    self->published = unpack_integer(&in);
    self->cleared = unpack_integer(&in);
    for (size_t left = unpack_array(&in) / 2; left > 0 && !in.failed; left--) {
        text_t key = unpack_nil(&in) ? (text_t){0} : unpack_bytes(&in);
        spool_add(spool, key, unpack_bytes(&in));
    }
    return (!in.failed && self->published >= 0 && self->cleared >= self->published &&
            self->cleared - self->published <= spool->count) ||
           tocsin_error_set(err, TOCSIN_ERROR_STATE, "its stored rows are damaged");
}

void ledger_report_unsent(const spool_t *spool, int64_t kept, context_t *ctx, const char *node) {
    kept = context_host(ctx)->shard ? 0 : time_max(kept, 0);
    if (kept)
        log_write(LOG_LEVEL_WARNING, node, "rows left for the next run to publish: %s", count_label(kept).text);
    tenure_report_unwritten(ctx, node, spool->count - kept);
}
