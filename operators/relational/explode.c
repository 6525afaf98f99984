// A row for each element of an array, or each entry of a map.
#include "operators/relational/select.h"

#include "runtime/context.h"
#include "runtime/memory.h"

#include <stdlib.h>

typedef struct {
    const explode_spec_t *spec;
    context_t *ctx;
    size_t input_width;
    size_t items_per_row;
    value_t row[];
} explode_t;

static void *open_explode(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    (void)err;
    const schema_t *input = node->inputs[0].from->schema;
    explode_t *self = memory_zalloc(1, sizeof *self + node->schema->field_count * sizeof(value_t));
    self->spec = node->config;
    self->ctx = ctx;
    self->input_width = input->field_count;
    self->items_per_row = input->fields[self->spec->column].type->kind == TYPE_MAP ? 2 : 1;
    return self;
}

static void on_record(void *object, size_t port, const record_t *record) {
    (void)port;
    explode_t *self = object;
    const record_t out = {self->row, record->time, record->arrival};
    value_t collection = record->values[self->spec->column];
    size_t count = collection.null ? 0 : collection.size / self->items_per_row;
    memcpy(self->row, record->values, self->input_width * sizeof(value_t));
    for (size_t i = 0; i < count; i++) {
        value_t *added = self->row + self->input_width;
        if (self->spec->with_position)
            *added++ = value_integer((int64_t)i);
        memcpy(added, collection.items + i * self->items_per_row, self->items_per_row * sizeof(value_t));
        context_emit(self->ctx, &out);
    }
    if (count == 0 && self->spec->outer) {
        for (size_t i = self->input_width; i < self->spec->schema->field_count; i++)
            self->row[i] = VALUE_NULL;
        context_emit(self->ctx, &out);
    }
}

static const operator_t explode_operator = {
    .name = "explode", .open = open_explode, .close = free, .record = on_record};

plan_node_t *explode_plan(plan_t *plan, const char *owner, const plan_node_t *input, const explode_spec_t *spec) {
    const explode_spec_t *config = arena_copy(plan->arena, spec, sizeof *spec);
    plan_node_t *node = plan_add(plan, owner, &explode_operator, config, spec->schema);
    plan_connect(plan, node, input);
    node->copies = plan_copy_leading(plan, input->schema->field_count, spec->schema);
    node->detail =
        arena_printf(plan->arena, "%s%s", input->schema->fields[spec->column].name, spec->outer ? ", outer" : "");
    return node;
}

const explode_spec_t *explode_spec_of(const plan_node_t *node) {
    return node->op == &explode_operator ? node->config : NULL;
}
