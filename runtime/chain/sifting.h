// For an operator that leaves out rows which its one reader would only discard.
#pragma once

#include "runtime/context.h"

// The node that takes all of its rows by a direct call, or NULL. Any outlet makes it NULL, so adding one to a running
// chain, as a tap does, shows every row from the operator's next poll on.
const plan_node_t *context_sole_reader(const context_t *self);
// Counts rows as if they had been emitted, and the sole reader had discarded them.
void context_count_sifted(context_t *self, int64_t count);
