#include "operators/sinks/outbox.h"

#include "operators/formats/msgpack/msgpack.h"
#include "operators/net/lines.h"
#include "operators/sinks/tenure.h"
#include "runtime/log.h"
#include "runtime/pack.h"
#include "runtime/text/units.h"

enum {
    WRITE_SIZE = 64 << 10, // This much goes out without waiting for the chain to run dry.
    CONGESTED_SIZE = 1 << 20,
};

const char *const outbox_delivery_choices[] = {"at-least-once", "exactly-once", NULL};

void outbox_init(outbox_t *self, const plan_node_t *node, context_t *ctx) {
    *self = (outbox_t){.ctx = ctx, .name = node->owner, .vitals = context_vitals(ctx)};
    self->schema = plan_input_schema(&node->inputs[0]);
}

void outbox_set_format(outbox_t *self, const format_t *format) {
    self->encode = format->encode;
    self->is_packed = format == &msgpack_format;
}

void outbox_free(outbox_t *self) {
    bool is_handed_on = context_is_handed_on(self->ctx);
    int64_t through = is_handed_on ? self->saved_through : self->kept_through;
    int64_t kept = time_max(through - vitals_get(self->vitals, VITAL_OUT), 0);
    if (kept && !is_handed_on)
        log_write(LOG_LEVEL_WARNING, self->name, "rows left for the next run: %s", count_label(kept).text);
    tenure_report_unwritten(self->ctx, self->name, self->rows - kept);
    buffer_free(&self->bytes);
}

static void publish(outbox_t *self) {
    size_t waiting = self->bytes.size - self->sent;
    vitals_set(self->vitals, VITAL_QUEUED, self->rows);
    vitals_set(self->vitals, VITAL_QUEUED_BYTES, (int64_t)waiting);
    // At a stop the last marker is behind what the pipes hold, so that is taken in over the bound.
    bool is_congested =
        waiting >= (self->is_congested ? CONGESTED_SIZE / 2 : CONGESTED_SIZE) && !context_is_paused(self->ctx);
    if (is_congested != self->is_congested)
        context_set_congested(self->ctx, self->is_congested = is_congested);
    if (self->has_ended)
        context_set_draining(self->ctx, waiting > 0);
}

static size_t measure_packed_rows(text_t bytes, int64_t *rows_p) {
    size_t whole = 0, size = 0;
    for (*rows_p = 0; wire_walk(&(wire_walk_t){0}, text_after(bytes, whole), &size) == WIRE_WHOLE; ++*rows_p)
        whole += size;
    return whole;
}

static void forget_sent_lines(outbox_t *self) {
    size_t size = self->sent;
    int64_t rows = self->rows;
    if (self->is_stalled && self->is_packed) {
        size = measure_packed_rows((text_t){self->bytes.data, self->sent}, &rows);
    } else if (self->is_stalled) {
        size = lines_whole_size((text_t){self->bytes.data, self->sent});
        // A CSV cell may hold newlines, but the last row is certainly not out.
        rows = time_min((int64_t)lines_count((text_t){self->bytes.data, size}), self->rows - 1);
    }
    buffer_consume(&self->bytes, size);
    self->sent -= size;
    self->rows -= rows;
    vitals_add(self->vitals, VITAL_OUT, rows);
    if (self->owed) {
        self->owed -= size < self->owed ? size : self->owed;
        context_set_epoch_held(self->ctx, self->owed > 0);
    }
}

void outbox_send(outbox_t *self) {
    if (!self->bytes.size || tenure_is_over(self->ctx))
        return;
    self->sent += self->write(self, text_after(buffer_text(&self->bytes), self->sent));
    self->is_stalled = self->sent < self->bytes.size;
    forget_sent_lines(self);
    publish(self);
}

void outbox_rewind(outbox_t *self) {
    self->sent = 0;
}

void outbox_record(void *state, size_t port, const record_t *record) {
    (void)port;
    outbox_t *self = state;
    self->encode(self->schema, record->values, &self->bytes);
    self->rows++;
    if (self->is_stalled)
        publish(self);
    else if (self->bytes.size >= WRITE_SIZE)
        outbox_send(self);
}

void outbox_flush(void *state) {
    outbox_t *self = state;
    if (self->is_stalled)
        publish(self);
    else
        outbox_send(self);
}

void outbox_poll(void *state) {
    outbox_t *self = state;
    context_watch(self->ctx, -1, 0);
    outbox_send(self);
}

void outbox_end(void *state) {
    outbox_t *self = state;
    self->has_ended = true;
    outbox_flush(self);
    publish(self);
}

void outbox_snapshot(void *state, buffer_t *out) {
    (void)out;
    outbox_t *self = state;
    outbox_flush(self);
    self->owed = self->bytes.size;
    context_set_epoch_held(self->ctx, self->owed > 0);
}

void outbox_save(void *state, buffer_t *out) {
    outbox_t *self = state;
    if (!context_host(self->ctx)->store && !context_is_frozen(self->ctx)) {
        outbox_snapshot(self, out);
        return;
    }
    outbox_flush(self);
    self->saved_through = vitals_get(self->vitals, VITAL_OUT) + self->rows;
    if (self->rows) {
        pack_integer(out, self->rows);
        pack_bytes(out, buffer_text(&self->bytes));
    }
}

void outbox_committed(void *state) {
    outbox_t *self = state;
    self->kept_through = self->saved_through;
}

bool outbox_restore(outbox_t *self, tocsin_error_t *err) {
    unpacker_t in = {.rest = context_restored(self->ctx)};
    if (!in.rest.size)
        return true;
    int64_t rows = unpack_integer(&in);
    text_t bytes = unpack_bytes(&in);
    if (in.failed || rows <= 0 || (uint64_t)rows > bytes.size)
        return tocsin_error_set(err, TOCSIN_ERROR_STATE, "its stored rows are damaged");
    buffer_append_text(&self->bytes, bytes);
    self->rows = self->saved_through = self->kept_through = rows;
    publish(self);
    return true;
}

plan_node_t *outbox_plan(plan_t *plan, const sink_request_t *request, const operator_t *op, const void *config,
                         int delivery, problems_t *problems) {
    if (delivery == DELIVERY_EXACTLY_ONCE) {
        problems_error(problems, "delivery", PROBLEM_WHOLE,
                       "%s delivery is at-least-once: only file and kafka sinks can be exactly-once", op->name);
        return NULL;
    }
    plan_node_t *node = plan_add(plan, request->name, op, config, NULL);
    plan_connect(plan, node, request->input);
    node->is_result = true;
    return node;
}
