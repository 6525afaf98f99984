// Sources, as the loader and the planner see them.
#pragma once

#include "operators/formats/format.h"
#include "runtime/plan.h"

// The keys of any source.
typedef struct {
    const char *format;
    const char *schema;
    const char *event_time;
    int64_t watermark;
    int64_t idle;
    int64_t outage_after;
    int64_t max_future;
    int64_t max_record;
    int on_error;
} source_keys_t;

extern const option_t source_options[];

// One `type` of source.
typedef struct source_type {
    const char *name;
    const char *help;
    const option_t *options;
    size_t config_size;
    const struct connector *connector; // How it gets its input.
    const char *const *adjustable;     // Optional, and ends with NULL: the keys that can change while it is open.
    // Optional: the type that does the work instead, given these keys.
    const struct source_type *(*variant)(const void *config);
} source_type_t;

// A source whose keys have been checked. Immutable.
typedef struct {
    const schema_t *schema; // The format's columns, then the hidden `_arrival` and positions.
    int event_time;         // A column, or -1 where time is the arrival.
    bool is_live;
    bool replays;
    const struct source_config *config;
} source_spec_t;

// Opens nothing. `config` was filled from the type's options. NULL after reporting problems.
const source_spec_t *source_define(arena_t *arena, const source_type_t *type, const void *config,
                                   const source_keys_t *keys, const format_keys_t *format_keys, problems_t *problems);

// The keys of a table.
typedef struct {
    const char *path;
    const char *format;
    const char *schema;
    bool reload;
} table_keys_t;

extern const option_t table_options[];

// A table is a bounded file with no hidden columns, which fails on a bad record. With no schema, and a format that
// has none of its own, it reads the file to infer one.
const source_spec_t *source_define_table(arena_t *arena, const table_keys_t *keys, const format_keys_t *format_keys,
                                         problems_t *problems);

// Adds it to a plan. It decodes only the columns that its consumers read.
plan_node_t *source_plan(plan_t *plan, const char *name, const source_spec_t *spec);

// The streams that always exist. Each sets its watermark by the wall clock, and has its time in column 0.
// The first also sets `plan->dead_letters`.
plan_node_t *dead_letters_plan(plan_t *plan);
plan_node_t *health_plan(plan_t *plan);
