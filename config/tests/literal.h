// The rows that a test writes in TOML: checked against a type, sent as JSON, and compared with what came out.
#pragma once

#include "config/document.h"
#include "runtime/value.h"

// What "+5s", "now" and "{i}" stand for.
typedef struct {
    int64_t start;
    int64_t now;
    int64_t round;
} moment_t;

// "+5s" and "-5s" from the start; "now", "now-5s" and "now+5s"; or a date and time, in UTC unless it says otherwise.
bool literal_time(const document_t *document, const toml_t *value, moment_t moment, int64_t *time_p);
bool literal_is_relative(const toml_t *value);
// Reports a value that is no time.
bool literal_check_time(document_t *document, const toml_t *value);
// Reports each part of the value that does not fit the type. `name` is for messages.
void literal_check(document_t *document, const toml_t *value, const type_t *type, const char *name, bool is_input);

// Appends text with "{i}" and "{now}" filled in.
void literal_fill(text_t text, moment_t moment, buffer_t *out);
// These two take a value that has been checked.
void literal_write_json(const document_t *document, const toml_t *value, const type_t *type, moment_t moment,
                        buffer_t *out);
// Counts the parts of `expected` that `actual` does not have, and describes each on a line of `out` unless it is NULL.
size_t literal_compare(const document_t *document, const toml_t *expected, const type_t *type, value_t actual,
                       moment_t moment, buffer_t *out);
// "+1m30s".
void literal_write_offset(int64_t time, moment_t moment, buffer_t *out);

// For literal.c and compare.c.
bool literal_is_null(const toml_t *value);
double literal_real(const document_t *document, const toml_t *value);
// A string's value, or else the value as it was written.
text_t literal_text(const document_t *document, const toml_t *value);
