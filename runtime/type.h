// SQL types. They are immutable, and live as long as the arena that made them.
#pragma once

#include "runtime/arena.h"
#include "runtime/buffer.h"

// No type or value nests deeper, which bounds every recursion over one.
enum { TYPE_MAX_DEPTH = 32 };

typedef enum {
    TYPE_NULL, // Of a bare NULL.
    TYPE_BOOLEAN,
    TYPE_INT,
    TYPE_BIGINT,
    TYPE_TIMESTAMP, // Microseconds since 1970, UTC.
    TYPE_DATE,      // Days since 1970.
    TYPE_INTERVAL,  // Microseconds.
    TYPE_MONTHS,    // A year-month interval.
    TYPE_DOUBLE,
    TYPE_STRING, // Valid UTF-8.
    TYPE_BINARY,
    TYPE_ARRAY,
    TYPE_MAP,
    TYPE_STRUCT,
} type_kind_t;

typedef struct type type_t;

typedef struct {
    const char *name;
    const type_t *type;
    bool hidden; // Left out of `SELECT *` and of every sink.
} field_t;

struct type {
    type_kind_t kind;
    const type_t *key;     // Of a MAP.
    const type_t *element; // Of an ARRAY, or a MAP's values.
    const field_t *fields; // Of a STRUCT.
    size_t field_count;
    bool is_json; // A STRING that holds valid JSON, which JSON output embeds as it is.
};

// A row's type is a STRUCT.
typedef type_t schema_t;

extern const type_t type_null, type_boolean, type_int, type_bigint, type_timestamp, type_date, type_interval,
    type_months, type_double, type_string, type_binary, type_json;

const type_t *type_array(arena_t *arena, const type_t *element);
const type_t *type_map(arena_t *arena, const type_t *key, const type_t *element);
// Copies the array of fields, and borrows their names.
const type_t *type_struct(arena_t *arena, const field_t *fields, size_t count);
const schema_t *schema_without_hidden(arena_t *arena, const schema_t *schema);

// Whether a value of the type is held in `value_t.integer`.
static inline bool type_is_integral(const type_t *self) {
    return self->kind >= TYPE_BOOLEAN && self->kind <= TYPE_MONTHS;
}

static inline bool type_is_numeric(const type_t *self) {
    return self->kind == TYPE_INT || self->kind == TYPE_BIGINT || self->kind == TYPE_DOUBLE;
}

static inline bool type_is_text(const type_t *self) {
    return self->kind == TYPE_STRING || self->kind == TYPE_BINARY;
}

static inline bool type_is_nested(const type_t *self) {
    return self->kind >= TYPE_ARRAY;
}

// The type of a nested value's item at `index`: see `value_t.items`.
static inline const type_t *type_of_item(const type_t *self, size_t index) {
    if (self->kind == TYPE_STRUCT)
        return self->fields[index].type;
    return self->kind == TYPE_MAP && index % 2 == 0 ? self->key : self->element;
}

// Field names are compared without regard to case.
bool type_equal(const type_t *left, const type_t *right);
size_t type_depth(const type_t *self);
// The index of the first field so named, without regard to case, or -1.
int type_find_field(const type_t *self, text_t name);

// As DDL: `MAP<STRING, INT>`.
void type_write(const type_t *self, buffer_t *out);
const char *type_name(const type_t *self, arena_t *arena);
// As DDL, without hidden columns: `ts TIMESTAMP, host STRING`.
void schema_write(const schema_t *self, buffer_t *out);
const char *schema_describe(arena_t *arena, const schema_t *self);
