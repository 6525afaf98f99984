// Reference data: the rows of a query over `[tables]`, which each operator that needs them computes for itself by
// running a plan of its own. In a cluster, those that never change are computed once for each member.
#pragma once

#include "operators/kafka/table/watch.h"

typedef struct {
    const char *name;          // To show.
    const plan_t *plan;        // Finished. Its sources are bounded, and fail on a bad record.
    const plan_node_t *result; // In that plan.
    strings_t watched;         // The paths of its tables that have `reload = true`. See TREE_WATCH_SUFFIX.
    mirrors_t mirrors;         // Its tables that come from Kafka.
} reference_t;

// One version of the rows, with the schema of `result`.
typedef struct {
    const value_t *const *rows;
    size_t count;
} reference_rows_t;

// Keeps one operator instance's copy current. It takes over the context's watch and wake-up.
typedef struct reference_feed reference_feed_t;

// Loads the first version, in the operator's `open`.
reference_feed_t *reference_feed_new(const reference_t *reference, context_t *ctx, tocsin_error_t *err);
// Does nothing if *self_p is NULL.
void reference_feed_destroy(reference_feed_t **self_p);
// Lent until reference_feed_poll next returns true.
reference_rows_t reference_feed_rows(const reference_feed_t *self);
// In the operator's `poll`: reads a slice of a changed table, and returns true when a whole new version has replaced
// the old. A bad version is reported and counted, and the old one kept.
bool reference_feed_poll(reference_feed_t *self);
