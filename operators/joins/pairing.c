#include "operators/joins/pairing.h"

#include "runtime/memory.h"

#include <stdlib.h>

void pairing_init(pairing_t *self, const join_spec_t *spec, const schema_t *left, const schema_t *right,
                  context_t *ctx) {
    *self = (pairing_t){.spec = spec,
                        .schemas = {left, right},
                        .widths = {left->field_count, right->field_count},
                        .ctx = ctx,
                        .row = memory_zalloc(left->field_count + right->field_count, sizeof(value_t))};
}

void pairing_free(pairing_t *self) {
    eval_free(&self->eval);
    free(self->row);
}

bool pairing_holds(pairing_t *self, const record_t *record) {
    if (!self->spec->condition)
        return true;
    eval_begin(&self->eval, self->row, record->arrival);
    return value_is_true(expr_run(self->spec->condition, &self->eval)) && !self->eval.failed;
}

bool pairing_test(pairing_t *self, size_t side, const record_t *record) {
    bool is_met = pairing_holds(self, record);
    if (!is_met && self->eval.failed)
        context_reject_row(self->ctx, REJECT_EVALUATE, self->eval.error, self->schemas[side], record->values);
    return is_met;
}

const char *pairing_describe(arena_t *arena, const join_spec_t *spec, const schema_t *left, const schema_t *right) {
    static const char *const kinds[] = {[JOIN_INNER] = "inner", [JOIN_LEFT] = "left", [JOIN_RIGHT] = "right",
                                        [JOIN_FULL] = "full",   [JOIN_SEMI] = "semi", [JOIN_ANTI] = "anti"};
    buffer_t text = {0};
    buffer_append_string(&text, kinds[spec->kind]);
    for (size_t i = 0; i < spec->left_keys.count; i++)
        buffer_printf(&text, "%s%s %s %s", i ? " AND " : ", on ", left->fields[spec->left_keys.indexes[i]].name,
                      spec->null_safe && spec->null_safe[i] ? "<=>" : "=",
                      right->fields[spec->right_keys.indexes[i]].name);
    if (spec->condition) {
        buffer_append_string(&text, spec->left_keys.count ? " AND " : ", on ");
        expr_write(spec->condition, &text);
    }
    return arena_take_string(arena, &text);
}
