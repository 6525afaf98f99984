// A file sink that writes a folder of Parquet files, or a Delta table.
//
// The actor only appends rows to a segment of its spool, whose length each epoch stores. Once a segment is sealed and
// its epoch has committed, a publisher makes files of it. Every step of that can be repeated without harm.
#pragma once

#include "operators/sinks/sink.h"

// Where rows go, and in what shape.
typedef struct {
    const char *folder;
    bool is_delta;
    const schema_t *schema; // It has no hidden columns.
    strings_t partition_by; // As the schema spells them.
} lake_target_t;

// Sizes and times are OPTION_UNSET where the topology gives none.
typedef struct {
    strings_t partition_by;
    int64_t roll_size, roll_after, max_pending;
} lake_keys_t;

// Its node's config.
typedef struct {
    lake_target_t target;
    bool replaces; // Its input is a series of whole tables.
    int64_t roll_size, roll_after, max_pending;
} lake_sink_spec_t;

extern const operator_t lake_sink_operator;

plan_node_t *lake_sink_plan(plan_t *plan, const sink_request_t *request, const char *folder, bool is_delta,
                            const lake_keys_t *keys, problems_t *problems);
// For a sink of any other format: reports each of these keys that is set.
bool lake_keys_refuse(const lake_keys_t *keys, problems_t *problems);
