// Finds the valid name nearest to a mistyped one. Start with `{.typed = ...}` and offer each candidate.
#pragma once

#include "runtime/text.h"

typedef struct {
    text_t typed;
    const char *nearest; // NULL while no candidate is close enough to be what was meant.
    size_t distance;
} suggestion_t;

void suggestion_offer(suggestion_t *self, const char *candidate);
