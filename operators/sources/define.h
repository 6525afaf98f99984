// The steps of defining a source that tables and the built-in streams share.
#pragma once

#include "operators/sources/connector.h"

// What `max_record` may be at most, as a value's size has 32 bits.
#define SOURCE_RECORD_LIMIT "1GiB"

// By its name, else by what the path shows, else JSON. Either may be NULL, and the path is unless the input is files.
// NULL after reporting problems.
const format_t *source_choose_format(const char *name, const char *path, problems_t *problems);
// The key `schema`. NULL after reporting problems.
const schema_t *source_parse_schema(arena_t *arena, const char *ddl, problems_t *problems);
// The schema of Parquet or Delta input. NULL after reporting problems.
const schema_t *source_infer_columnar(arena_t *arena, const format_t *format, const char *path, problems_t *problems);
// Copies the config, and adds the hidden columns that its facts ask for. Time is the arrival until the caller says
// otherwise.
source_spec_t *source_spec_new(arena_t *arena, const source_config_t *config);
