// A key is the canonical MessagePack of some values, one after another: values that SQL groups together (0.0 and
// -0.0, every NaN) give the same bytes, and unpack_value reads them back.
#pragma once

#include "runtime/value.h"

// Stored state is filed by key group, so this number and key_group() are part of the stored format.
enum { KEY_GROUPS = 1024 };

typedef struct {
    const int *indexes;
    size_t count;
} columns_t;

// Which of a stage's actors this is.
typedef struct {
    size_t index;
    size_t count;
} lane_t;

void key_append(buffer_t *key, const type_t *type, value_t value);
// Replaces the buffer's contents with the key of those columns.
void key_of_row(buffer_t *key, const schema_t *schema, const value_t *row, columns_t columns);
unsigned key_group(text_t key);
// As DDL, for a signature: "ip STRING, port INT".
const char *columns_describe(arena_t *arena, const schema_t *schema, columns_t columns);

static inline size_t key_group_lane(unsigned group, size_t lane_count) {
    return group * lane_count / KEY_GROUPS;
}
