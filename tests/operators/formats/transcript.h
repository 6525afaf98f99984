// Decodes a whole input into text to compare: a JSON line for each row, and "bad: " or "unusable: " and the reason.
// What these return lasts until the test's process ends.
#pragma once

#include "operators/formats/format.h"
#include "tests/support/suite.h"

extern const format_t json_format, csv_format, text_format, syslog_format;

typedef struct {
    const format_t *format;
    const char *schema; // Or NULL.
    format_keys_t keys;
    const char *now; // 2025-06-01 if NULL.
} setup_t;

arena_t *transcript_arena(void);
// NULL if the setup is refused, and then `*problem_p` says why.
const reading_t *transcript_try(setup_t setup, const char **problem_p);
const reading_t *transcript_reading(setup_t setup);
// Wants every column.
void *transcript_decoder(const reading_t *reading);
// Gives the decoder `step` more bytes whenever it asks, each time with misleading padding. The decoder lives on.
const char *transcript_feed(setup_t setup, void *decoder, text_t input, size_t step);
const char *transcript_of(setup_t setup, text_t input);
// Through `decode`.
const char *transcript_of_message(setup_t setup, text_t message);
// As DDL, or the error.
const char *transcript_infer(const format_t *format, text_t sample, bool is_whole);
// The bytes that `skip` passes over when it is given `step` at a time.
size_t transcript_skipped(const format_t *format, void *decoder, text_t input, size_t step);

// The input gives this, whole or a byte at a time. A `*` in `expected` stands for anything.
void transcript_check(setup_t setup, text_t input, const char *expected);
#define CHECK(setup, input, expected) transcript_check(setup, TEXT(input), expected)

// A file of the sample data that may lie beside the repository. The test is skipped where that is absent.
const char *transcript_data_path(const char *name);
text_t transcript_read_file(const char *path);

// Below `bound`, and the same in every run.
size_t transcript_random(size_t bound);
// A copy with a few bytes replaced, dropped or added.
text_t transcript_mutate(text_t text, const char *alphabet);
