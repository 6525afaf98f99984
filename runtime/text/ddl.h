// Types from Spark's DDL. SMALLINT and TINYINT read as INT, FLOAT and DECIMAL as DOUBLE, VARCHAR as STRING.
#pragma once

#include "runtime/type.h"

// Reads one type at `*at_p`, and advances past it. On failure `*at_p` is at the fault.
const type_t *ddl_parse_type(text_t text, size_t *at_p, arena_t *arena, tocsin_error_t *err);
// Reads all of "ts TIMESTAMP, host STRING". On failure `*at_p` is at the fault.
const schema_t *ddl_parse_schema(text_t text, size_t *at_p, arena_t *arena, tocsin_error_t *err);
