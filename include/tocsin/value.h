/* Values and rows, as they pass between Tocsin and your code. The layouts and numbers here never change.
 *
 * A value owns nothing. One that Tocsin lends you is good until your callback returns, and one that you give Tocsin is
 * checked and copied before the call returns. The functions here touch only their arguments, so any thread may call
 * them. */
#ifndef TOCSIN_VALUE_H
#define TOCSIN_VALUE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    TOCSIN_NULL = 0,      /* Stands for a value of any type. A zeroed value is NULL. */
    TOCSIN_BOOLEAN = 1,   /* as.integer: 0 or 1 */
    TOCSIN_INT = 2,       /* as.integer, within 32 bits */
    TOCSIN_BIGINT = 3,    /* as.integer */
    TOCSIN_TIMESTAMP = 4, /* as.integer: microseconds since 1970, UTC */
    TOCSIN_DATE = 5,      /* as.integer: days since 1970, within 32 bits */
    TOCSIN_INTERVAL = 6,  /* as.integer: microseconds */
    TOCSIN_MONTHS = 7,    /* as.integer: a year-month interval, within 32 bits */
    TOCSIN_DOUBLE = 8,    /* as.real */
    TOCSIN_STRING = 9,    /* as.text: `size` bytes of UTF-8, with NO terminator */
    TOCSIN_BINARY = 10,   /* as.text: `size` bytes */
    TOCSIN_ARRAY = 11,    /* as.items: `size` elements */
    TOCSIN_MAP = 12,      /* as.items: keys and values in turn, so `size` is twice the entries */
    TOCSIN_STRUCT = 13    /* as.items: `size` fields, in the order of the type */
} tocsin_type_t;

/* What you give must have the type that is wanted, or be NULL. An INT and a BIGINT may stand for each other if the
 * number fits. A MAP's keys are distinct and not NULL. */
typedef struct tocsin_value {
    tocsin_type_t type;
    size_t size;
    union {
        int64_t integer;
        double real;
        const char *text;
        const struct tocsin_value *items;
    } as;
} tocsin_value_t;

/* A column, or a part of one. Only Tocsin makes these. */
typedef struct tocsin_column {
    const char *name; /* Terminated. "element" in an ARRAY; "key" and "value" in a MAP. */
    tocsin_type_t type;
    const struct tocsin_column *parts; /* An ARRAY's one, a MAP's two, or a STRUCT's fields. */
    size_t part_count;
} tocsin_column_t;

/* A row that Tocsin lends: `count` columns, and a value for each. */
typedef struct tocsin_row {
    const tocsin_column_t *columns;
    const tocsin_value_t *values;
    size_t count;
} tocsin_row_t;

static inline tocsin_value_t tocsin_null(void) {
    tocsin_value_t value = {TOCSIN_NULL, 0, {0}};
    return value;
}

/* Of any type that is held in `as.integer`. */
static inline tocsin_value_t tocsin_integral(tocsin_type_t type, int64_t integer) {
    tocsin_value_t value = {type, 0, {integer}};
    return value;
}

static inline tocsin_value_t tocsin_boolean(int truth) {
    return tocsin_integral(TOCSIN_BOOLEAN, truth != 0);
}

static inline tocsin_value_t tocsin_bigint(int64_t integer) {
    return tocsin_integral(TOCSIN_BIGINT, integer);
}

static inline tocsin_value_t tocsin_timestamp(int64_t microseconds) {
    return tocsin_integral(TOCSIN_TIMESTAMP, microseconds);
}

static inline tocsin_value_t tocsin_double(double real) {
    tocsin_value_t value = {TOCSIN_DOUBLE, 0, {0}};
    value.as.real = real;
    return value;
}

/* A STRING of `size` bytes. */
static inline tocsin_value_t tocsin_text(const char *text, size_t size) {
    tocsin_value_t value = {TOCSIN_STRING, size, {0}};
    value.as.text = text;
    return value;
}

/* A STRING from a terminated one, or NULL from NULL. */
static inline tocsin_value_t tocsin_string(const char *string) {
    return string ? tocsin_text(string, strlen(string)) : tocsin_null();
}

static inline tocsin_value_t tocsin_binary(const void *bytes, size_t size) {
    tocsin_value_t value = {TOCSIN_BINARY, size, {0}};
    value.as.text = (const char *)bytes;
    return value;
}

/* An ARRAY, MAP or STRUCT. */
static inline tocsin_value_t tocsin_nested(tocsin_type_t type, const tocsin_value_t *items, size_t size) {
    tocsin_value_t value = {type, size, {0}};
    value.as.items = items;
    return value;
}

/* The index of the first column with exactly that name, or -1. */
static inline int tocsin_column_index(const tocsin_column_t *columns, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(columns[i].name, name) == 0)
            return (int)i;
    return -1;
}

/* The value in the column with exactly that name. It is NULL if there is no such column. */
static inline tocsin_value_t tocsin_row_get(const tocsin_row_t *row, const char *name) {
    int index = tocsin_column_index(row->columns, row->count, name);
    return index < 0 ? tocsin_null() : row->values[index];
}

#ifdef __cplusplus
}
#endif

#endif
