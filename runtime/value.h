// A value does not know its type: the plan does. It borrows its text and items, and fits two registers.
#pragma once

#include "runtime/type.h"

#include <stdint.h>

typedef struct value {
    union {
        int64_t integer;
        double real;
        const char *text;
        // An ARRAY's elements, a STRUCT's fields, or a MAP's keys and values in turn.
        const struct value *items;
    };
    uint32_t size; // Bytes of `text`, or the length of `items`: twice a MAP's entries.
    uint32_t null; // A whole word, so that the second register is filled without masking.
} value_t;

#define VALUE_NULL ((value_t){.null = true})

static inline value_t value_integer(int64_t integer) {
    return (value_t){.integer = integer};
}

static inline value_t value_real(double real) {
    return (value_t){.real = real};
}

static inline value_t value_text(text_t text) {
    return (value_t){.text = text.data ? text.data : "", .size = (uint32_t)text.size};
}

static inline value_t value_items(const value_t *items, size_t count) {
    return (value_t){.items = items, .size = (uint32_t)count};
}

static inline text_t value_as_text(value_t self) {
    return (text_t){self.text, self.size};
}

static inline bool value_is_true(value_t self) {
    return !self.null && self.integer;
}

// Spark's order: NaN equals itself and is above every number, and -0.0 equals 0.0.
static inline int real_compare(double left, double right) {
    if (left < right)
        return -1;
    if (left > right)
        return 1;
    return __builtin_isnan(left) ? !__builtin_isnan(right) : -!!__builtin_isnan(right);
}

// A total order in which NULL comes first and equals itself.
int value_compare(const type_t *type, value_t left, value_t right);

// The bytes that a deep copy needs for what the value borrows: a multiple of 8.
size_t value_borrowed_size(const type_t *type, value_t self);
// A deep copy into `*space_p`, which is aligned to 8 bytes and is advanced past what was used.
value_t value_copy_into(const type_t *type, value_t self, char **space_p);
value_t value_copy(const type_t *type, value_t self, arena_t *arena);
// Deep copies in one block, which the caller frees.
value_t *value_clone(const type_t *type, value_t self);
value_t *row_clone(const schema_t *schema, const value_t *row);
