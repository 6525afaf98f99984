// GROUP BY before the exchange: a partial is the cell of some rows that share a key and a window, a pane or a session.
#pragma once

#include "operators/groups/grouper.h"
#include "runtime/combiner.h"

extern const combiner_t partials_combiner;

// Whether merging partials gives exactly the results that their rows would.
bool partials_are_exact(const group_config_t *config);
