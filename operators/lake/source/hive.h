// Columns that are kept in folders' names, as `day=2026-03-01`.
#pragma once

#include "operators/lake/source/tree.h"
#include "runtime/option.h"
#include "runtime/type.h"

// Those of one of the tree's files, unescaped. A NULL value is a NULL.
pairs_t hive_columns(const tree_t *tree, const listed_t *file, arena_t *arena);
// Adds the columns that the schema lacks, each with the narrowest type that holds all its values.
const schema_t *hive_extend_schema(const schema_t *schema, const tree_t *tree, arena_t *arena);
