// A compiled pattern, as its parser and its writer see it.
#pragma once

#include "runtime/time/pattern.h"

// The `letter` of the steps that are not fields.
enum { STEP_LITERAL = '\'', STEP_OPTIONAL = '[' };

typedef struct {
    char letter;    // L is held as M, q as Q, and Z as the O, X or x that means the same.
    size_t count;   // How often the letter is repeated; or how many of the next steps are optional.
    text_t literal; // Of STEP_LITERAL.
} pattern_step_t;

struct time_pattern {
    pattern_step_t *steps;
    size_t step_count;
    bool has_year, has_era;
};

// The English name of a value of the letter G, M, E or a, as the step spells it. Values count from 0.
text_t pattern_step_name(const pattern_step_t *step, int value);
