// Values as text.
#pragma once

#include "runtime/value.h"

// As Spark casts to STRING. NULL is "null".
void render_sql(const type_t *type, value_t value, buffer_t *out);
// For labels, summaries and cells: text as it is, a timestamp as RFC 3339, a nested value as JSON, NULL as "null".
// BINARY is base64.
void render_plain(const type_t *type, value_t value, buffer_t *out);

// Always valid JSON on one line. NULLs are written and hidden fields are not; timestamps are RFC 3339, BINARY is
// base64, and NaN and the infinities are strings.
void render_json(const type_t *type, value_t value, buffer_t *out);
void render_json_row(const schema_t *schema, const value_t *row, buffer_t *out);
// With its quotes. Invalid UTF-8 is repaired, and every control character (DEL and C1 too) is escaped.
void render_json_string(text_t text, buffer_t *out);
void render_base64(text_t bytes, buffer_t *out);
