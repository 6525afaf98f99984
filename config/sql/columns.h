// Columns by id, sets of them, and the expressions that are built over them.
#pragma once

#include "config/sql/compiler.h"

// A zeroed set is empty. Copy one with idset_union before adding to it.
typedef struct {
    uint64_t *words;
    size_t count;
} idset_t;

bool idset_has(idset_t self, int id);
// An id of -1 is ignored.
void idset_add(compiler_t *c, idset_t *self, int id);
void idset_add_all(compiler_t *c, idset_t *self, ids_t ids);
void idset_add_used(compiler_t *c, idset_t *self, const expr_t *value);
idset_t idset_union(compiler_t *c, idset_t left, idset_t right);
// Those in both, in order.
ids_t idset_common(compiler_t *c, idset_t left, idset_t right);
// Whether it has every column that the expression reads.
bool idset_covers(idset_t self, const expr_t *value);
// The position of the id, or -1.
int ids_find(ids_t self, int id);

typedef struct {
    int id;
    const expr_t *value;
} definition_t;

// Each may refer to those before it.
typedef LIST(definition_t) definitions_t;

int column_new(compiler_t *c, const char *name, const type_t *type, size_t offset);
const expr_t *column_expr(compiler_t *c, int id);
// The column that holds the value: itself, one that is defined already, or one that this adds.
int column_for(compiler_t *c, definitions_t *definitions, const expr_t *value, size_t offset);

// A call of one, two or three arguments: those left over are NULL.
const expr_t *term_call(compiler_t *c, size_t offset, const char *name, const expr_t *first, const expr_t *second,
                        const expr_t *third);
const expr_t *term_field(compiler_t *c, size_t offset, const expr_t *value, const char *name);
const expr_t *term_integer(compiler_t *c, const type_t *type, int64_t integer);
const char *term_text(compiler_t *c, const expr_t *value);
// Replaces each column that one of the definitions names.
const expr_t *term_substitute(compiler_t *c, const expr_t *value, definitions_t definitions);
// The value where the condition is TRUE. Elsewhere it is NULL, or else harmlessly evaluated.
const expr_t *term_guarded(compiler_t *c, const expr_t *condition, const expr_t *value);
// A column, a literal, or a field of one: as quick to repeat as to remember.
bool term_is_cheap(const expr_t *value);
bool term_reads_columns(const expr_t *value);
size_t term_size(const expr_t *value);

// Appends the operands of a tree of ANDs, less any that is the constant TRUE.
void conjuncts_add(compiler_t *c, exprs_t *conjuncts, const expr_t *condition);
// Their AND, or NULL if there are none.
const expr_t *conjuncts_join(compiler_t *c, exprs_t conjuncts);
// Likewise, for a filter: one that may fail is not evaluated once an earlier one is FALSE, or NULL either.
const expr_t *conjuncts_filter(compiler_t *c, exprs_t conjuncts);
