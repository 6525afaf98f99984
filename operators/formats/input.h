// What the formats that read text share: encodings, lines and errors.
#pragma once

#include "operators/formats/format.h"

#define INPUT_SCHEMA_ADVICE ", such as schema = \"ts TIMESTAMP, host STRING\"; `tocsin schema FILE` prints one"

// Fills `decoding->error`, and returns `status`.
PRINTF_LIKE(3) decode_status_t decoding_fail(decoding_t *decoding, decode_status_t status, const char *format, ...);

// Takes `size` bytes that are not data.
static inline decode_status_t decoding_pass(decoding_t *decoding, text_t input, size_t size) {
    decoding->record = (text_t){input.data, size};
    decoding->taken = size;
    return DECODE_NOTHING;
}

// Why an input that starts so is not text that can be read, or NULL.
const char *input_refusal(text_t start);
// Looks at the start of an input until `*is_open_p`. DECODE_ROW means read on; anything else is the result of `take`.
decode_status_t input_open(bool *is_open_p, text_t input, bool at_end, decoding_t *decoding);
text_t input_without_bom(text_t text);

bool input_is_ascii(text_t text);
// The text as valid UTF-8: bytes that are not are read as Windows-1252.
text_t input_as_utf8(text_t text, arena_t *scratch);

// Without a final LF, CRLF or CR.
static inline text_t input_without_terminator(text_t line) {
    line.size -= line.size && line.data[line.size - 1] == '\n';
    line.size -= line.size && line.data[line.size - 1] == '\r';
    return line;
}

// Sets `record` and `taken` to the first line, if it is whole.
static inline bool input_take_line(text_t input, bool at_end, decoding_t *decoding) {
    const char *newline = memchr(input.data, '\n', input.size);
    if (!newline && !at_end)
        return false;
    decoding->taken = newline ? (size_t)(newline + 1 - input.data) : input.size;
    decoding->record = input_without_terminator((text_t){input.data, decoding->taken});
    return true;
}

// Reading on past one would hide the records of a file whose lines end so.
#define INPUT_CR_FAULT "it holds a carriage return; lines must end with LF or CRLF"

// Whether the record that was just taken is several lines that end with CR alone. One that ends with LF may hold CRs.
static inline bool input_took_cr_lines(const decoding_t *decoding) {
    text_t line = decoding->record;
    return line.data[decoding->taken - 1] != '\n' && memchr(line.data, '\r', line.size);
}

// A format's `skip` where records are lines.
bool input_skip_line(void *decoder, text_t piece, size_t *taken_p);
