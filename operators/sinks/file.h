// The operator of a file sink.
#pragma once

#include "operators/formats/format.h"
#include "runtime/operator.h"

// Its node's config.
typedef struct {
    const char *path;
    const format_t *format;
    bool is_exactly_once;
} destination_t;

extern const operator_t appender_operator;
