// A random topology and its input, whose results do not depend on how its actors interleave.
#pragma once

#include "runtime/buffer.h"
#include "tests/simulation/dice.h"

enum { SCENARIO_SOURCES = 2, SCENARIO_ROWS = 120, SCENARIO_LONGEST_TEXT = 6000 };

// A row of (ts TIMESTAMP, k BIGINT, g BIGINT, v BIGINT, s STRING). A negative k or v stands for NULL.
typedef struct {
    int64_t ts, k, g, v;
    text_t s;
} event_t;

typedef struct {
    event_t events[SCENARIO_ROWS];
    int count;
} script_t;

typedef struct {
    buffer_t topology;
    script_t scripts[SCENARIO_SOURCES]; // Of the sources n0, n1 and so on.
    char letters[SCENARIO_LONGEST_TEXT + SCENARIO_ROWS];
} scenario_t;

scenario_t *scenario_new(dice_t *dice);
void scenario_destroy(scenario_t **self_p);
