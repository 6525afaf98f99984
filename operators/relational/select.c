// A filter and a projection in one step.
#include "operators/relational/select.h"

#include "runtime/context.h"
#include "runtime/memory.h"

#include <stdlib.h>

typedef struct {
    select_spec_t spec;
    const schema_t *input;
    const int *copies; // The input column for each of its own, if it computes none. Else NULL.
    size_t width;
    context_t *ctx;
    eval_t eval;
    value_t row[];
} select_t;

static void *open_select(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    (void)err;
    select_t *self = memory_zalloc(1, sizeof *self + node->schema->field_count * sizeof(value_t));
    self->spec = *(const select_spec_t *)node->config;
    self->input = node->inputs[0].from->schema;
    self->width = node->schema->field_count;
    self->copies = node->copies;
    for (size_t i = 0; i < self->width; i++)
        if (node->copies[i] < 0)
            self->copies = NULL;
    self->ctx = ctx;
    return self;
}

static void close_select(void *object) {
    select_t *self = object;
    eval_free(&self->eval);
    free(self);
}

static inline void emit_copies(select_t *self, const record_t *record) {
    const value_t *values = record->values;
    const int *copies = self->copies;
    for (size_t i = 0, count = self->width; i < count; i++)
        self->row[i] = values[copies[i]];
    context_emit(self->ctx, &(record_t){self->row, record->time, record->arrival});
}

__attribute__((noinline)) static void evaluate(select_t *self, const record_t *record) {
    eval_t *eval = &self->eval;
    eval_begin(eval, record->values, record->arrival);
    bool is_kept = !self->spec.where || value_is_true(expr_run(self->spec.where, eval));
    if (is_kept && self->copies && !eval->failed) {
        emit_copies(self, record);
        return;
    }
    if (is_kept)
        for (size_t i = 0, count = self->width; i < count && !eval->failed; i++)
            self->row[i] = expr_run(self->spec.columns[i], eval);
    if (eval->failed)
        context_reject_row(self->ctx, REJECT_EVALUATE, eval->error, self->input, record->values);
    else if (is_kept)
        context_emit(self->ctx, &(record_t){self->row, record->time, record->arrival});
}

static void on_record(void *object, size_t port, const record_t *record) {
    (void)port;
    select_t *self = object;
    if (self->copies && !self->spec.where)
        emit_copies(self, record);
    else
        evaluate(self, record);
}

static const operator_t select_operator = {
    .name = "select", .open = open_select, .close = close_select, .record = on_record};

static const char *describe(arena_t *arena, const select_spec_t *spec) {
    buffer_t text = {0};
    for (size_t i = 0; i < spec->schema->field_count; i++) {
        buffer_append_string(&text, i ? ", " : "");
        size_t start = text.size;
        expr_write(spec->columns[i], &text);
        const char *name = spec->schema->fields[i].name;
        if (!text_is(text_after(buffer_text(&text), start), name))
            buffer_printf(&text, " AS %s", name);
    }
    if (spec->where) {
        buffer_append_string(&text, text.size ? " WHERE " : "WHERE ");
        expr_write(spec->where, &text);
    }
    return arena_take_string(arena, &text);
}

plan_node_t *select_plan(plan_t *plan, const char *owner, const plan_node_t *input, const select_spec_t *spec) {
    bool *reads = ARENA_NEW(plan->arena, bool, input->schema->field_count);
    int *copies = ARENA_NEW(plan->arena, int, spec->schema->field_count);
    if (spec->where)
        expr_mark_columns(spec->where, reads);
    for (size_t i = 0; i < spec->schema->field_count; i++) {
        expr_mark_columns(spec->columns[i], reads);
        copies[i] = spec->columns[i]->kind == EXPR_COLUMN ? spec->columns[i]->index : -1;
    }
    const select_spec_t *config = arena_copy(plan->arena, spec, sizeof *spec);
    plan_node_t *node = plan_add(plan, owner, &select_operator, config, spec->schema);
    plan_connect(plan, node, input)->reads = reads;
    node->copies = copies;
    node->detail = describe(plan->arena, spec);
    return node;
}

const select_spec_t *select_spec_of(const plan_node_t *node) {
    return node->op == &select_operator ? node->config : NULL;
}
