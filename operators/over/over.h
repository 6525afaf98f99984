// OVER, answered as each row arrives from the rows seen so far. It adds a node as relational/select.h does.
#pragma once

#include "operators/aggregates/aggregate.h"
#include "runtime/plan.h"

#define FRAME_UNBOUNDED INT64_MAX

// From `start` to `end` before the current row, both included: in rows, or in time.
typedef struct {
    bool is_range;
    int64_t start;
    int64_t end; // 0 is CURRENT ROW.
} frame_t;

typedef enum { OVER_AGGREGATE, OVER_LAG, OVER_ROW_NUMBER } over_kind_t;

typedef struct {
    over_kind_t kind;
    aggregate_call_t call; // Only `text` is set for the other kinds. first_value and last_value are aggregates.
    frame_t frame;
    struct {
        int column;
        int fallback; // A column of the same type, or -1.
        int64_t offset;
        bool ignore_nulls;
    } lag;
} over_call_t;

// One PARTITION BY. Emits the input's columns, then one for each call.
typedef struct {
    columns_t keys;
    int time; // The TIMESTAMP column of ORDER BY, or -1 for the record's own time.
    const over_call_t *calls;
    size_t call_count;
    int64_t resolution; // RANGE frames keep buckets this wide instead of rows. 0 keeps rows.
    int64_t ttl;        // Or TIME_NEVER.
    const schema_t *schema;
} over_spec_t;

plan_node_t *over_plan(plan_t *plan, const char *owner, const plan_node_t *input, const over_spec_t *spec);
