// A table's protocol and metadata: what it is, and what it asks of readers and writers.
#pragma once

#include "operators/lake/delta/action.h"
#include "runtime/option.h"

// Zeroed is that of no table.
typedef struct {
    arena_t arena;
    json_t protocol, metadata, columns;
    const char *id;
    const schema_t *schema;
    strings_t partition_columns;
} delta_terms_t;

// From the two actions' lines, which it copies. It fails, leaving it zeroed, unless Tocsin can read such a table.
bool delta_terms_read(delta_terms_t *self, text_t protocol, text_t metadata, tocsin_error_t *err);
void delta_terms_free(delta_terms_t *self);
// A table property, or "".
text_t delta_terms_property(const delta_terms_t *self, const char *name);
// All but the rules of single columns.
bool delta_terms_allow_writing(const delta_terms_t *self, bool removes_rows, tocsin_error_t *err);
