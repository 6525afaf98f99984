// Reference data: the rows of a query over `[tables]`, which each operator that needs them computes for itself by
// running a plan of its own.
#pragma once

#include "runtime/context.h"

typedef struct {
    const char *name;          // To show.
    const plan_t *plan;        // Finished. Its sources are bounded, and fail on a bad record.
    const plan_node_t *result; // In that plan.
    strings_t watched;         // The paths of its tables that have `reload = true`.
} reference_t;
