// GROUP BY, with or without a window. The functions add nodes as those of relational/select.h do.
#pragma once

#include "operators/aggregates/aggregate.h"
#include "runtime/plan.h"

typedef enum { WINDOW_NONE, WINDOW_FIXED, WINDOW_SESSION } window_kind_t;

typedef struct {
    window_kind_t kind;
    int time;      // A TIMESTAMP column. A row where it is NULL is in no window.
    int64_t size;  // Or a session's gap.
    int64_t slide; // Equal to `size` if tumbling.
    int64_t offset;
    bool follows_watermark; // `time` is the event time, so windows close and rows can be late.
} window_spec_t;

// STRUCT<start: TIMESTAMP, end: TIMESTAMP>
extern const type_t window_type;

typedef enum {
    OUTPUT_APPEND,   // A window's row once, when it closes. With no window that closes, each group's at the end.
    OUTPUT_UPDATE,   // A group's row each time it changes, or once a trigger.
    OUTPUT_COMPLETE, // Every group's row once a trigger, and at the end; nothing is late, and no window closes.
} output_mode_t;

// Emits the keys, then the window if there is one, then the aggregates. Without keys or a window there is always one
// group, even of no rows. In complete mode it runs as one instance, and follows each table with NOTICE_TABLE.
typedef struct {
    columns_t keys;
    window_spec_t window;
    const aggregate_call_t *calls;
    size_t call_count;
    output_mode_t mode;
    int64_t trigger; // By the wall clock. 0 is continuous.
    int64_t ttl;     // Or TIME_NEVER.
    const schema_t *schema;
} group_spec_t;

plan_node_t *group_plan(plan_t *plan, const char *owner, const plan_node_t *input, const group_spec_t *spec);

// window() outside GROUP BY: emits the input's columns and a window, for each fixed window that the row is in.
plan_node_t *window_assign_plan(plan_t *plan, const char *owner, const plan_node_t *input, const window_spec_t *window,
                                const schema_t *schema);
