// Windows, and the operator that pairs a row with each of its own.
#include "operators/groups/window.h"

#include "runtime/memory.h"
#include "runtime/text/units.h"

#include <stdlib.h>

static const field_t window_fields[] = {{.name = "start", .type = &type_timestamp},
                                        {.name = "end", .type = &type_timestamp}};
const type_t window_type = {.kind = TYPE_STRUCT, .fields = window_fields, .field_count = COUNT_OF(window_fields)};

window_spec_t window_normalise(window_spec_t window) {
    if (window.kind == WINDOW_FIXED) {
        window.offset %= window.slide;
        window.offset += window.offset < 0 ? window.slide : 0;
    }
    return window;
}

int64_t window_reach(const window_spec_t *window) {
    enum { MARGIN = 4 };
    int64_t length = time_max(window->size, window->slide);
    return length < INT64_MAX / MARGIN ? INT64_MAX - MARGIN * length : -1;
}

void window_write(const window_spec_t *window, const schema_t *input, buffer_t *out) {
    buffer_printf(out, "%s(%s, %s", window->kind == WINDOW_SESSION ? "session_window" : "window",
                  input->fields[window->time].name, duration_label(window->size).text);
    if (window->kind == WINDOW_FIXED && window->slide != window->size)
        buffer_printf(out, ", slide %s", duration_label(window->slide).text);
    if (window->kind == WINDOW_FIXED && window->offset)
        buffer_printf(out, ", offset %s", duration_label(window->offset).text);
    buffer_append_char(out, ')');
}

void window_reject_far(context_t *ctx, const schema_t *input, const record_t *record) {
    context_reject_row(ctx, REJECT_EVALUATE, "its window is beyond the range of a TIMESTAMP", input, record->values);
}

typedef struct {
    const window_spec_t *window;
    const schema_t *input;
    context_t *ctx;
    int64_t reach;
    value_t row[];
} assigner_t;

static void *open_assigner(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    (void)err;
    assigner_t *self = memory_zalloc(1, sizeof *self + node->schema->field_count * sizeof(value_t));
    *self = (assigner_t){node->config, plan_input_schema(node->inputs), ctx, window_reach(node->config)};
    return self;
}

static void assign(void *object, size_t port, const record_t *record) {
    (void)port;
    assigner_t *self = object;
    const window_spec_t *window = self->window;
    int64_t time = 0;
    if (!window_time_of(window, self->reach, self->ctx, self->input, record, &time))
        return;
    memcpy(self->row, record->values, self->input->field_count * sizeof(value_t));
    for (int64_t start = window_first_start(window, time); start <= time; start += window->slide) {
        const value_t bounds[] = {value_integer(start), value_integer(start + window->size)};
        self->row[self->input->field_count] = value_items(bounds, COUNT_OF(bounds));
        context_emit(self->ctx, &(record_t){.values = self->row, .time = record->time, .arrival = record->arrival});
    }
}

static const operator_t assign_operator = {.name = "window", .open = open_assigner, .close = free, .record = assign};

plan_node_t *window_assign_plan(plan_t *plan, const char *owner, const plan_node_t *input, const window_spec_t *window,
                                const schema_t *schema) {
    window_spec_t *config = ARENA_NEW(plan->arena, window_spec_t, 1);
    *config = window_normalise(*window);
    plan_node_t *node = plan_add(plan, owner, &assign_operator, config, schema);
    plan_connect(plan, node, input);
    node->copies = plan_copy_leading(plan, input->schema->field_count, schema);
    buffer_t detail = {0};
    window_write(config, input->schema, &detail);
    node->detail = arena_string(plan->arena, buffer_text(&detail));
    buffer_free(&detail);
    return node;
}
