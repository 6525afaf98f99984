// Turns the `row` of an alert into JSON.
#include "operators/alerts/instance.h"

#include "runtime/memory.h"
#include "runtime/text/render.h"

#include <stdlib.h>

typedef struct {
    const type_t *row_type;
    context_t *ctx;
    buffer_t json;
} flatten_t;

static void *open_flatten(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    (void)err;
    flatten_t *self = memory_alloc(sizeof *self);
    *self = (flatten_t){.row_type = node->inputs[0].from->schema->fields[ALERT_ROW].type, .ctx = ctx};
    return self;
}

static void close_flatten(void *object) {
    flatten_t *self = object;
    buffer_free(&self->json);
    free(self);
}

static void on_record(void *object, size_t port, const record_t *record) {
    (void)port;
    flatten_t *self = object;
    value_t values[ALERT_COLUMNS];
    memcpy(values, record->values, sizeof values);
    if (!values[ALERT_ROW].null) {
        self->json.size = 0;
        render_json(self->row_type, values[ALERT_ROW], &self->json);
        values[ALERT_ROW] = value_text(buffer_text(&self->json));
    }
    context_emit(self->ctx, &(record_t){values, record->time, record->arrival});
}

const operator_t alert_flatten_operator = {
    .name = "flatten", .open = open_flatten, .close = close_flatten, .record = on_record};
