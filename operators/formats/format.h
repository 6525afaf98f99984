// A format cuts bytes into records, decodes records into rows, and encodes rows.
#pragma once

#include "runtime/option.h"
#include "runtime/time/zone.h"
#include "runtime/value.h"

// A decoder may read this far past the end of a record, so every input buffer has that much to spare.
enum { FORMAT_PADDING = 64 };

// The keys of a source or table that say how to read it.
typedef struct {
    const char *timezone;
    const char *time_format;
    int time_unit;
    int64_t year;
    const char *delimiter;
    int decimal;
    const char *pattern;
} format_keys_t;

extern const option_t format_options[];
extern const char *const format_decimal_names[];

typedef struct format format_t;

// A format with its keys checked and its schema settled. Immutable.
typedef struct {
    const format_t *format;
    const schema_t *schema;
    const void *config;
} reading_t;

// Checks the keys. `declared` is the user's schema, or NULL for the format's own. NULL after reporting problems.
const reading_t *reading_new(arena_t *arena, const format_t *format, const format_keys_t *keys,
                             const schema_t *declared, problems_t *problems);

typedef enum {
    DECODE_ROW,
    DECODE_NOTHING,  // Not data: a blank line, a header.
    DECODE_BAD,      // This record is a dead letter.
    DECODE_UNUSABLE, // No record of this input can be read, as when its header lacks a column.
    DECODE_MORE,     // From `take` only: the record is not whole yet.
} decode_status_t;

// What one call of a decoder is given, and gives back.
typedef struct {
    value_t *row;     // A slot for each column. Only the wanted ones are written, and text borrows the input.
    arena_t *scratch; // For unescaped text and nested values. The caller resets it when it is done with the row.
    int64_t now;      // For stamps with no year.
    text_t record;    // Set by `take`: the record, without its framing.
    size_t taken;     // Set by `take`: the bytes to pass over, with the framing.
    // Set with DECODE_NOTHING for what is only presumed not to be data: "a row of totals". The caller clears it.
    const char *presumed;
    char error[256];
} decoding_t;

enum { LINE_BATCH_SIZE = 32 };

// Lines that are decoded together.
typedef struct {
    text_t input; // It starts where a line does, and is under 4 GiB.
    size_t limit; // No line that starts this far into the input is taken.
    size_t width; // From one line's row to the next's.

    // Set by `take_lines`.
    size_t count;
    uint32_t ends[LINE_BATCH_SIZE]; // How far into the input each line ends, after its newline.
    uint32_t rows;                  // A bit for each line that is exactly one good row.
} line_batch_t;

struct format {
    const char *name;
    const char *help;
    const char *extensions; // ".json .jsonl .ndjson"
    const char *event_time; // The default column, or NULL.
    bool is_binary;         // It has no lines, so places in it are given in bytes.
    bool is_columnar;       // It has only `prepare`, which needs a schema: see operators/lake/source.
    bool splits_messages;   // A message that `decode` refuses may be several records, which `take` can find.
    // Each line is a record that needs no earlier one, so a file can be cut at any newline and decoded in parallel.
    // Some inputs of such a format are exceptions: see `lines_are_independent`.
    bool has_independent_lines;

    // Fills in `schema` and `config`.
    bool (*prepare)(reading_t *reading, const format_keys_t *keys, const schema_t *declared, arena_t *arena,
                    problems_t *problems);
    // A decoder serves one input (a file, a connection) on one thread. `wanted` has an item for each column.
    void *(*decoder_new)(const reading_t *reading, const bool *wanted);
    void (*decoder_destroy)(void *decoder);
    // Finds the first record of a stream of bytes and decodes it, in one pass where it can. With `at_end` nothing
    // follows `input`, so a last record needs no terminator. `input` is not empty.
    decode_status_t (*take)(void *decoder, text_t input, bool at_end, decoding_t *decoding);
    // Optional, and quicker than `take` while lines are independent: decodes whole lines, each into its own row from
    // `decoding->row` on. It explains no fault.
    void (*take_lines)(void *decoder, line_batch_t *lines, decoding_t *decoding);
    // Decodes a record that came whole, as a datagram or a message does.
    decode_status_t (*decode)(void *decoder, text_t record, decoding_t *decoding);
    // Passes over a record that is too large to hold. It is given the record from its first byte, piece by piece
    // and each byte once. It sets the bytes of this piece that it used, and returns true at the record's end.
    bool (*skip)(void *decoder, text_t piece, size_t *taken_p);
    // Optional: what a decoder has learnt from its input, such as a header, for reading on from a checkpoint.
    void (*decoder_save)(const void *decoder, buffer_t *out);
    bool (*decoder_load)(void *decoder, text_t saved);
    // Optional: whether `has_independent_lines` holds for this input, judging by the rows decoded so far. It does not
    // for a JSON array, say, or for stamps that take their year from earlier ones. Ask after the first row. Once a
    // record has made it false it stays so for at least a MiB of input, and what was saved before is out of date. While
    // it holds, a row has no newline but its last byte, and teaches the decoder nothing.
    bool (*lines_are_independent)(const void *decoder);
    // Optional: the schema of a sample that starts where the input does. It is padded, and may end mid-record.
    const schema_t *(*infer)(text_t sample, bool is_whole, const format_keys_t *keys, arena_t *arena,
                             tocsin_error_t *err);

    // Optional: appends a row with its terminator, and what starts a file.
    void (*encode)(const schema_t *schema, const value_t *row, buffer_t *out);
    void (*encode_header)(const schema_t *schema, buffer_t *out);
};
