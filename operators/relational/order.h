// Operators that hold, order or drop whole rows. Each emits its input's columns, and adds a node as those of
// select.h do.
#pragma once

#include "runtime/plan.h"

typedef struct {
    int column;
    bool descending;
    bool nulls_first;
} sort_key_t;

// ORDER BY and LIMIT over a complete-mode table or a bounded input: it emits at each NOTICE_TABLE and at the end.
// `limit` is -1 for none. With no keys the first rows pass at once.
plan_node_t *sort_plan(plan_t *plan, const char *owner, const plan_node_t *input, const sort_key_t *keys,
                       size_t key_count, int64_t limit);

// The limit of a node that is a LIMIT with no ORDER BY, or else -1.
int64_t sort_bare_limit(const plan_node_t *node);

// Holds rows until the watermark passes them, and emits them in event-time order. `time_column` is a TIMESTAMP that the
// watermark follows, which becomes the row's time; or -1. A joined row has two, and the time of either.
plan_node_t *reorder_plan(plan_t *plan, const char *owner, const plan_node_t *input, int time_column);

// The same, by the rows' own times. Rows with one time leave in the order of the key that `ties` make.
plan_node_t *reorder_plan_with_ties(plan_t *plan, const char *owner, const plan_node_t *input, columns_t ties);

// Drops a row whose `keys` were first seen less than `within` of event time before (or ever, for TIME_NEVER). `ttl`
// instead forgets a key that long after its latest row.
plan_node_t *dedup_plan(plan_t *plan, const char *owner, const plan_node_t *input, columns_t keys, int64_t within,
                        int64_t ttl);

// Holds rows, and emits them once a `trigger` of the wall clock and at the end.
plan_node_t *microbatch_plan(plan_t *plan, const char *owner, const plan_node_t *input, int64_t trigger);
