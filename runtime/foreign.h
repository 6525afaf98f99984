// Values as users' C sees them. What comes from there is checked in full, since the engine trusts its own values.
#pragma once

#include "include/tocsin/value.h"
#include "runtime/value.h"

// The most that one value or row may hold, in text and items.
enum { FOREIGN_MAX_BYTES = 64 << 20 };

tocsin_type_t foreign_type(const type_t *type);
// The columns that are not hidden. It borrows their names.
const tocsin_column_t *foreign_columns(const schema_t *schema, arena_t *arena, size_t *count_p);

// These borrow text, and put items in the arena. A row leaves out hidden columns, as foreign_columns does.
tocsin_value_t foreign_lend(const type_t *type, value_t value, arena_t *arena);
const tocsin_value_t *foreign_lend_row(const schema_t *schema, const value_t *row, arena_t *arena);

// These borrow text too: see value_copy. An error says where the fault is, and quotes no text.
bool foreign_take(const type_t *type, const tocsin_value_t *given, arena_t *arena, value_t *value_p,
                  tocsin_error_t *err);
// `given` has a value for each column that is not hidden. Those that are become NULL. `row` has room for them all.
bool foreign_take_row(const schema_t *schema, const tocsin_value_t *given, size_t count, arena_t *arena, value_t *row,
                      tocsin_error_t *err);
