// JSON in any text, padded or not. A value is validated once and then borrowed: there is no tree.
#pragma once

#include "runtime/value.h"

typedef enum {
    JSON_ABSENT,
    JSON_STRING,
    JSON_ESCAPED, // A string with a backslash in it.
    JSON_INTEGER,
    JSON_REAL, // With a fraction or an exponent; also NaN, Infinity and -Infinity, which Spark and Python write.
    JSON_TRUE,
    JSON_FALSE,
    JSON_NULL,
    JSON_ARRAY,
    JSON_OBJECT,
} json_kind_t;

typedef struct {
    const char *data; // As written; a string without its quotes.
    uint32_t size;
    json_kind_t kind;
} json_t;

static inline text_t json_source(json_t self) {
    return (text_t){self.data, self.size};
}

static inline bool json_is_string(json_t self) {
    return self.kind == JSON_STRING || self.kind == JSON_ESCAPED;
}

// False unless the text is one valid value, no deeper than TYPE_MAX_DEPTH, with nothing but spaces around it.
bool json_parse(text_t text, json_t *value_p);

// Walks an array or an object.
typedef struct {
    const char *at, *end;
} json_cursor_t;

static inline json_cursor_t json_enter(json_t container) {
    return (json_cursor_t){container.data + 1, container.data + container.size};
}

bool json_next_element(json_cursor_t *self, json_t *element_p);
bool json_next_member(json_cursor_t *self, json_t *key_p, json_t *value_p);

// A string's contents, or any other value as JSON with no spaces. It borrows from the value or from `scratch`.
text_t json_text(json_t self, arena_t *scratch);

// As Spark's from_json: a part that does not fit its type is NULL, and a number in quotes is not a number.
value_t json_to_value(json_t self, const type_t *type, arena_t *scratch);
