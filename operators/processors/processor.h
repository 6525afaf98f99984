// The user's own C as a keyed operator.
#pragma once

#include "include/tocsin/processor.h"
#include "runtime/plan.h"

typedef struct {
    const tocsin_processor_t *code;
    void *data;         // What an instance starts as.
    const char *origin; // For `explain`.
    pairs_t options;

    const schema_t *input, *output;
    columns_t by;
    int time_column; // Of the output.
    bool time_is_arrival;
    const type_t *value, *map_key, *map_value; // NULL for what it does not keep.

    int64_t ttl, max_state, max_timers;
    bool fails_job;
} processor_spec_t;

// The definition of an EXTENSION_PROCESSOR.
typedef struct {
    tocsin_processor_t code;
    void *data;
} registered_processor_t;

// Whether this release can run that code. It reads no more than `size` bytes of it.
bool processor_check_abi(const void *symbol, size_t size, tocsin_error_t *err);
// Fills in the types that `code` declares.
bool processor_read_types(processor_spec_t *spec, arena_t *arena, tocsin_error_t *err);
// Opens an instance and closes it, to hear what the code makes of its options and columns.
bool processor_try(const processor_spec_t *spec, tocsin_error_t *err);
plan_node_t *processor_plan(plan_t *plan, const char *owner, const plan_node_t *input, const processor_spec_t *spec);
