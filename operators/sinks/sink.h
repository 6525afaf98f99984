// Sinks, as the loader sees them.
#pragma once

#include "runtime/plan.h"

typedef struct {
    const char *name;
    const plan_node_t *input;
    const void *config; // Filled from the type's options.
    bool takes_alerts;  // Every row is an alert's.
    bool replays;       // Every source upstream replays after a crash.
    bool takes_tables;  // Its input is in complete mode.
} sink_request_t;

// One `type` of sink.
typedef struct {
    const char *name;
    const char *help;
    const option_t *options;
    size_t config_size;
    // Checks the keys and adds the node; opens nothing. NULL after reporting problems.
    plan_node_t *(*plan)(plan_t *plan, const sink_request_t *request, problems_t *problems);
} sink_type_t;
