// One input of `tocsin sql` or `tocsin schema`: its format and its schema, from flags or from a sample.
#pragma once

#include "operators/formats/stamp.h"
#include "operators/sources/source.h"
#include "tools/cli/command.h"

#define SQL_STDIN "-"

// clang-format off
#define SQL_INPUT_FLAGS \
    {.name = "format", .value = "[PATH=]NAME", .help = "How records are written. By default the extension says, else json."}, \
    {.name = "sample", .value = "SIZE", .help = "How much of each input to infer its schema from. The default is 64MiB."}, \
    {.name = "timezone", .value = "ZONE", .help = "The zone of stamps that name none."}, \
    {.name = "time-format", .value = "PATTERN", .help = "The pattern of stamps, such as \"dd/MM/yyyy HH:mm:ss\"."}, \
    {.name = "time-unit", .value = "UNIT", .choices = stamp_unit_names, .help = "The unit of epoch numbers."}, \
    {.name = "year", .value = "YEAR", .help = "The year of the first stamp that has none."}, \
    {.name = "delimiter", .value = "CHARACTER", .help = "What is between CSV cells. By default the header shows it."}, \
    {.name = "decimal", .value = "MARK", .choices = format_decimal_names, .help = "The decimal mark in CSV cells."}, \
    {.name = "pattern", .value = "REGEX", .help = "For the regex format: its named groups are the columns."}
// clang-format on

typedef struct {
    arena_t *arena;
    const char *path; // Or SQL_STDIN.
    const format_t *format;
    format_keys_t keys;
    size_t sample_limit;
    const schema_t *schema; // NULL leaves it to the format.
    bool is_partial;        // The schema was inferred from less than all of it.
} sql_input_t;

// The value of a flag that is given as VALUE for every input, or as PATH=VALUE for one. NULL if there is none.
const char *sql_input_flag(const arguments_t *arguments, const char *flag, const char *path);
// Reads SQL_INPUT_FLAGS, and nothing of the input.
bool sql_input_init(sql_input_t *self, const arguments_t *arguments, const char *path, tocsin_error_t *err);
bool sql_input_is_stdin(const sql_input_t *self);
// For messages.
const char *sql_input_label(const sql_input_t *self);
// Set `schema` and `is_partial`, for a format that has `infer` or is columnar.
bool sql_input_infer(sql_input_t *self, buffer_t *sample, bool is_whole, tocsin_error_t *err);
bool sql_input_infer_files(sql_input_t *self, tocsin_error_t *err);

// Keeps the first error that a definition reports, and blames the flag that has its key's name.
typedef struct {
    problems_t problems;
    tocsin_error_t *err;
    bool has_error;
} flag_problems_t;

flag_problems_t sql_input_problems(tocsin_error_t *err);
