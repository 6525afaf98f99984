// The reference data that never changes, of which all the partitions of a cluster's member share one copy.
#pragma once

#include "operators/joins/reference.h"
#include "runtime/inventory.h"

// The rows of a reference, as they were loaded once. Zeroed is empty.
typedef struct {
    const schema_t *schema;
    arena_t arena;
    const value_t **rows;
    size_t count;
    table_status_t *tables; // That they were made from.
    size_t table_count;
} reference_version_t;

// Fills `version`, whose arena then belongs to the shelf.
typedef bool shelf_loader_t(void *object, reference_version_t *version, tocsin_error_t *err);

// Lends the reference's one copy, which is loaded if nobody has it. Others wait meanwhile. NULL if that fails.
const reference_version_t *shelf_borrow(const reference_t *reference, shelf_loader_t *load, void *object,
                                        tocsin_error_t *err);
// The last to give it back frees it.
void shelf_give_back(const reference_t *reference);
