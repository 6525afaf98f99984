// Alerts, as the loader and the sinks see them.
#pragma once

#include "operators/alerts/phases.h"
#include "operators/expr/expr.h"
#include "operators/joins/reference.h"

// The columns of an alert's rows.
typedef enum {
    ALERT_NAME,
    ALERT_ID,
    ALERT_STATUS, // "firing" or "resolved".
    ALERT_SEVERITY,
    ALERT_SUMMARY,
    ALERT_LABELS, // MAP<STRING, STRING>, the same when it resolves as when it fired.
    ALERT_STARTS_AT,
    ALERT_ENDS_AT,
    ALERT_ROW, // The key's latest row: NULL for a digest.
    ALERT_COLUMNS,
} alert_column_t;

// Text with values in it: the parts, one after another.
typedef struct {
    const expr_t *const *parts;
    size_t count;
} template_t;

typedef struct {
    columns_t by;
    const expr_t *when;  // NULL with `absent`.
    const expr_t *clear; // NULL means NOT when.
    alert_timing_t timing;
    bool is_in_order; // Time is the arrival, so no row is older than one before it.

    const reference_t *expect; // Or NULL.
    const int *expect_columns; // For each of `by`, a column of the same type.

    int64_t max_firings; // In each `per`, or 0 for no cap.
    int64_t per;

    const char *severity;
    template_t summary;
    const char *const *label_names;
    const template_t *labels;
    size_t label_count;
} alert_spec_t;

// One running instance. Its node's config is an alert_spec_t.
typedef struct alert alert_t;
extern const operator_t alert_operator;
// For a plan, so that an edit resolves the alerts that it would leave firing.
extern const plan_executor_t alert_executor;

// Adds the node, and borrows what the spec points to, which lives in the plan's arena.
plan_node_t *alert_plan(plan_t *plan, const char *name, const plan_node_t *input, const alert_spec_t *spec);

// Adds a node that turns an alert's `row` into JSON, so that alerts on different inputs have one schema.
plan_node_t *alert_flatten_plan(plan_t *plan, const char *owner, const plan_node_t *alert);
