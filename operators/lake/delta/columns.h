// A table's schema, between its JSON and our types.
#pragma once

#include "operators/lake/delta/action.h"

const schema_t *delta_columns_read(json_t spelt, arena_t *arena, tocsin_error_t *err);

// Writes the schema that a table needs for `rows`: its own, with any columns that it lacks at the end. `spelt` is
// absent for a new table, or else has been read. It fails, naming the column, if such rows may not be added.
bool delta_columns_merge(json_t spelt, const schema_t *rows, buffer_t *out, bool *has_grown_p, tocsin_error_t *err);
