// A scenario's plan, made by the real loader, with scripts for its sources' input and ledgers for its sinks.
#pragma once

#include "config/topology.h"
#include "tests/simulation/scenario.h"

enum { EDGES_MOST_SINKS = 16 };

// What a sink has written, as JSON lines. Like an exactly-once file, it is cut back to the checkpoint at each start, so
// a row that is lost or repeated shows.
typedef struct {
    const char *name;
    buffer_t lines;
    buffer_t withdrawn; // What was cut. An at-least-once sink would have delivered it.
    struct edges *edges;
} ledger_t;

typedef struct edges {
    topology_hooks_t hooks;
    extensions_t extensions;
    topology_t *topology;
    const scenario_t *scenario;
    ledger_t ledgers[EDGES_MOST_SINKS];
    size_t ledger_count;

    // With no dice, sources give all their rows at once and sinks never wait.
    dice_t *dice;
    int longest_burst;
    int sink_wait_odds;
} edges_t;

// It must not move afterwards, and is to be closed even if this fails.
bool edges_open(edges_t *self, const scenario_t *scenario, tocsin_error_t *err);
void edges_close(edges_t *self);
