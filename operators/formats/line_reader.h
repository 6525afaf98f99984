// The part that is common to formats whose records are lines of fields to convert.
//
// A decoder starts with its reader, so the functions that take `void *` serve as its format's.
#pragma once

#include "operators/formats/convert.h"
#include "operators/formats/input.h"

typedef struct {
    // The line is valid UTF-8, and not blank.
    decode_status_t (*read)(void *decoder, text_t line, decoding_t *decoding);
    // Optional: whether a message of several lines is one record.
    bool (*spans_lines)(void *decoder, text_t message);
    converter_t converter;
    bool is_open;
} line_reader_t;

decode_status_t line_reader_take(void *decoder, text_t input, bool at_end, decoding_t *decoding);
decode_status_t line_reader_decode(void *decoder, text_t record, decoding_t *decoding);
void line_reader_save(const void *decoder, buffer_t *out);
bool line_reader_load(void *decoder, text_t saved);
bool line_reader_is_independent(const void *decoder);

#define LINE_READER_MEMBERS                                                                                            \
    .splits_messages = true, .has_independent_lines = true, .take = line_reader_take, .decode = line_reader_decode,    \
    .skip = input_skip_line, .decoder_save = line_reader_save, .decoder_load = line_reader_load,                       \
    .lines_are_independent = line_reader_is_independent
