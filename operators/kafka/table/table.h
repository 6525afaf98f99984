// A table whose rows are the newest message for each key of a topic.
#pragma once

#include "operators/kafka/keys.h"
#include "operators/sources/source.h"

typedef struct {
    kafka_keys_t kafka;
    const char *topic;
    const char *format;
    const char *schema;
    int64_t max_size;
} kafka_table_keys_t;

extern const option_t kafka_table_options[];

struct mirror;

// A bounded source of the rows as they stand when it is opened. `keys` must outlive it. NULL after reporting problems.
const source_spec_t *kafka_table_define(arena_t *arena, const char *name, const kafka_table_keys_t *keys,
                                        const format_keys_t *format_keys, struct mirror **mirror_p,
                                        problems_t *problems);
