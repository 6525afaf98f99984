// Dead letters, and the failure that stops a job.
#include "runtime/chain/instance.h"

#include "runtime/memory.h"
#include "runtime/text/render.h"
#include "runtime/text/utf8.h"

#include <stdlib.h>

static const char *const reason_names[] = {
    [REJECT_DECODE] = "decode", [REJECT_TOO_LARGE] = "too_large", [REJECT_FUTURE] = "future",
    [REJECT_LATE] = "late",     [REJECT_EVALUATE] = "evaluate",   [REJECT_DELIVER] = "deliver",
};

static const char late_advice[] = "; raise the source's `watermark` if rows come out of order, and its `idle` above "
                                  "the sender's own batching";

static value_t repaired(text_t text, buffer_t *space) {
    if (utf8_is_valid(text))
        return value_text(text);
    utf8_write_repaired(text, space);
    return value_text(buffer_text(space));
}

static void send_letter(context_t *self, reject_reason_t reason, const char *error, const char *position, text_t raw) {
    buffer_t spaces[3] = {{0}};
    int64_t now = context_now(self);
    const value_t values[] = {
        value_integer(now),
        value_text(text_of(self->node->owner)),
        value_text(text_of(reason_names[reason])),
        repaired(text_of(error), &spaces[0]),
        position ? repaired(text_of(position), &spaces[1]) : VALUE_NULL,
        repaired(raw, &spaces[2]),
    };
    const record_t letter = {.values = values, .time = now, .arrival = now};
    for (size_t i = 0; i < self->reject_receivers.count; i++)
        if (self->reject_receivers.items[i].record)
            self->reject_receivers.items[i].record(self->reject_receivers.items[i].self, &letter);
    for (size_t i = 0; i < 3; i++)
        buffer_free(&spaces[i]);
}

void context_reject(context_t *self, reject_reason_t reason, const char *error, const char *position, text_t raw) {
    vitals_add(self->vitals, reason == REJECT_LATE ? VITAL_LATE : VITAL_ERRORS, 1);
    if (!self->chain->host->is_quiet)
        log_limited(&self->reject_limit, LOG_LEVEL_WARNING, self->node->owner, "dead letter (%s)%s%s: %s%s",
                    reason_names[reason], position ? " at " : "", position ? position : "", error,
                    reason == REJECT_LATE ? late_advice : "");
    if (self->reject_receivers.count)
        send_letter(self, reason, error, position, raw);
}

// A column that the node does not read may never have been decoded or sent, so its NULL would say what is not so.
static void write_row(const plan_node_t *node, const schema_t *schema, const value_t *row, buffer_t *out) {
    const bool *reads = node->input_count && plan_input_schema(node->inputs) == schema ? node->inputs->reads : NULL;
    field_t *fields = memory_zalloc(schema->field_count + 1, sizeof *fields);
    for (size_t i = 0; i < schema->field_count; i++) {
        fields[i] = schema->fields[i];
        fields[i].hidden |= reads && !reads[i] && row[i].null;
    }
    render_json_row(&(schema_t){.kind = TYPE_STRUCT, .fields = fields, .field_count = schema->field_count}, row, out);
    free(fields);
}

void context_reject_row(context_t *self, reject_reason_t reason, const char *error, const schema_t *schema,
                        const value_t *row) {
    buffer_t raw = {0};
    if (self->reject_receivers.count)
        write_row(self->node, schema, row, &raw);
    context_reject(self, reason, error, NULL, buffer_text(&raw));
    buffer_free(&raw);
}

void context_fail(context_t *self, const char *format, ...) {
    tocsin_error_t *failure = &self->chain->failure;
    if (failure->code != TOCSIN_OK)
        return;
    va_list arguments;
    va_start(arguments, format);
    tocsin_error_vset(failure, TOCSIN_ERROR_RUN, format, arguments);
    va_end(arguments);
    tocsin_error_wrap(failure, "%s", self->node->owner);
}

void context_fail_with(context_t *self, const tocsin_error_t *err) {
    if (chain_failure(self->chain))
        return;
    context_fail(self, "%s", err->message);
    self->chain->failure.code = err->code;
}

const tocsin_error_t *chain_failure(const chain_t *self) {
    return self->failure.code == TOCSIN_OK ? NULL : &self->failure;
}
