// What both kinds of join do with a left row and a right row.
#pragma once

#include "operators/joins/join.h"

typedef struct {
    const join_spec_t *spec;
    const schema_t *schemas[2]; // Left, right.
    size_t widths[2];
    context_t *ctx;
    eval_t eval;
    value_t *row; // The left columns, then the right.
} pairing_t;

enum { SIDE_LEFT, SIDE_RIGHT };

void pairing_init(pairing_t *self, const join_spec_t *spec, const schema_t *left, const schema_t *right,
                  context_t *ctx);
void pairing_free(pairing_t *self);

static inline columns_t pairing_keys(const pairing_t *self, size_t side) {
    return side == SIDE_LEFT ? self->spec->left_keys : self->spec->right_keys;
}

// False if a NULL in its keys keeps the row from matching any other.
static inline bool pairing_can_match(const pairing_t *self, size_t side, const value_t *row) {
    columns_t keys = pairing_keys(self, side);
    for (size_t i = 0; i < keys.count; i++)
        if (row[keys.indexes[i]].null && !(self->spec->null_safe && self->spec->null_safe[i]))
            return false;
    return true;
}

// Sets one side's columns: to NULLs if `row` is NULL.
static inline void pairing_set(pairing_t *self, size_t side, const value_t *row) {
    value_t *columns = self->row + (side == SIDE_LEFT ? 0 : self->widths[SIDE_LEFT]);
    for (size_t i = 0, count = self->widths[side]; i < count; i++)
        columns[i] = row ? row[i] : VALUE_NULL;
}

// Whether the pair meets the condition. If that fails, `eval.failed` is set.
bool pairing_holds(pairing_t *self, const record_t *record);
// The same, and a failure makes `record` of `side` a dead letter.
bool pairing_test(pairing_t *self, size_t side, const record_t *record);

// For `explain`: "left, on ip = ip AND tier > 1".
const char *pairing_describe(arena_t *arena, const join_spec_t *spec, const schema_t *left, const schema_t *right);
