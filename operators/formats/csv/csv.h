// The CSV format's parts that have files of their own.
#pragma once

#include "operators/formats/format.h"

// The `delimiter` key as a string of one character, the usual ones if it is absent, or NULL if it is invalid.
const char *csv_delimiters(const format_keys_t *keys);
// The mark that the `decimal` key names, or 0.
char csv_decimal_mark(const format_keys_t *keys);

const schema_t *csv_infer(text_t sample, bool is_whole, const format_keys_t *keys, arena_t *arena, tocsin_error_t *err);
void csv_encode(const schema_t *schema, const value_t *row, buffer_t *out);
void csv_encode_header(const schema_t *schema, buffer_t *out);

#define CSV_DELIMITER_RULE "a delimiter is one ASCII character, other than a quote or a line end; or \"tab\""
