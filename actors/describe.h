// Words that `explain` uses in more than one format.
#pragma once

#include "actors/layout.h"

// How rows reach that input: "fused", "pipe", "gather" or "exchange by ip, user". It is not escaped.
void describe_input(const layout_t *layout, const plan_node_t *node, size_t port, buffer_t *out);
