// From a field's text, or a JSON value, to a column's type. Every format converts here, so all accept the same.
#pragma once

#include "operators/formats/json.h"
#include "operators/formats/stamp.h"

#define CONVERT_SERIAL_DAY_HINT "it may be a spreadsheet's number for a day; save it as a date, or set time_unit"

// Serves one input.
typedef struct {
    stamp_reader_t stamps;
    bool is_like_spark; // See json_to_value.
    // Set before each record.
    arena_t *scratch;
    int64_t now;
    // The innermost value that was refused.
    struct {
        const type_t *type;
        text_t text;
        const char *hint; // Or NULL.
    } refused;
} converter_t;

// The text is valid UTF-8. For any type but STRING, spaces around it are ignored, and nothing or "null" is NULL.
bool convert_text(converter_t *self, const type_t *type, text_t text, value_t *value_p);
bool convert_json(converter_t *self, const type_t *type, json_t json, value_t *value_p);
// Notes why a conversion fails, and returns false.
bool convert_refuse(converter_t *self, const type_t *type, text_t text, const char *hint);
// Explains the last refusal in `decoding`, and returns DECODE_BAD.
decode_status_t convert_explain(const converter_t *self, const char *column, decoding_t *decoding);

// The field with exactly that name, else the first that differs only in case, else -1.
int convert_find_field(const type_t *type, text_t name, bool *is_exact_p);
// A MAP of `count` items, keys and values in turn, in which a repeated key keeps its last value. It reuses `items`.
value_t convert_distinct_map(const type_t *type, value_t *items, size_t count, arena_t *scratch);
