// Rows that an edit has left for a sink, such as the resolutions of a removed rule. They are stored in the batch that
// makes the edit, and deleted by the first epoch after the sink has taken them, so a crash loses none.
#include "runtime/chain/instance.h"

#include "runtime/pack.h"
#include "runtime/state/stored.h"

static bool note_bequest(void *context, text_t key, text_t value, tocsin_error_t *err) {
    (void)err;
    const context_t *sink = context;
    buffer_t *bequests = &sink->chain->bequests;
    pack_integer(bequests, (int64_t)sink->node->index);
    pack_bytes(bequests, key);
    pack_bytes(bequests, value);
    return true;
}

bool chain_read_bequests(chain_t *self, store_t *store, tocsin_error_t *err) {
    buffer_t prefix = {0};
    bool ok = true;
    for (size_t i = 0; ok && store && i < self->context_count; i++) {
        context_t *context = self->contexts[i];
        stored_key(&prefix, context->node->name, STORED_BEQUEST);
        if (context_is(context, OPERATOR_SINK) && context->lane.index == 0)
            ok = store->scan(store, buffer_text(&prefix), note_bequest, context, err);
    }
    buffer_free(&prefix);
    return ok;
}

static void hand_over(context_t *sink, text_t value, arena_t *arena) {
    unpacker_t in = {.rest = value};
    record_t record = {.time = unpack_integer(&in), .arrival = context_now(sink)};
    record.values = unpack_row(&in, plan_input_schema(&sink->node->inputs[0]), arena);
    if (in.failed || in.rest.size) {
        context_reject(sink, REJECT_DELIVER, "the resolution of a removed rule no longer fits this sink's input", NULL,
                       TEXT(""));
        return;
    }
    receiver_t inlet = port_receiver(&sink->ports[0]);
    inlet.record(inlet.self, &record);
}

void chain_deliver_bequests(chain_t *self, int64_t now) {
    // A sink is polled before its first record, and these go before any that a source's poll would bring.
    for (size_t i = self->context_count; i-- > 0;) {
        context_t *poller = self->contexts[i];
        if (context_is(poller, OPERATOR_SINK) && poller->node->op->poll && poller->wake_at <= now) {
            poller->wake_at = TIME_NEVER;
            poller->node->op->poll(poller->instance);
        }
    }
    arena_t arena = {0};
    for (unpacker_t in = {.rest = buffer_text(&self->bequests)}; in.rest.size && !chain_failure(self);) {
        context_t *sink = self->by_node[unpack_integer(&in)];
        batch_delete(&self->delivered_bequests, unpack_bytes(&in));
        hand_over(sink, unpack_bytes(&in), &arena);
        arena_reset(&arena);
    }
    arena_free(&arena);
    buffer_free(&self->bequests);
}
