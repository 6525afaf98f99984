// What a node says of the rows that it wants, so that one index can stand in for the tests of many rules.
#pragma once

#include "runtime/record.h"

struct expr;

// How the runtime, which knows no expressions, reads a guard's subject. The result lasts until the next `read`.
typedef struct {
    void *(*open)(void);
    void (*close)(void *self);
    value_t (*read)(void *self, const struct expr *subject, const record_t *record);
    bool (*equal)(const struct expr *left, const struct expr *right);
} guard_reader_t;

// A row whose subject has none of these values neither meets the node's condition nor makes it fail.
typedef struct {
    const struct expr *subject; // It cannot fail, and depends on the row alone.
    const guard_reader_t *reader;
    int column;   // The subject, if it is only that. Else -1.
    bool is_text; // Else it is held as an integer.
    const value_t *values;
    size_t value_count;
    bool wants_null; // But nothing is promised of a row whose subject is NULL.
} guard_t;

// Each holds by itself.
typedef struct {
    const guard_t *items;
    size_t count;
} guards_t;
