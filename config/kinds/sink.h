// For a command that puts another sink in the place of the user's.
#pragma once

#include "config/node.h"
#include "operators/sinks/sink.h"

// Reads `from` alone, so that the sink's own keys, and the secrets that they name, are not needed. NULL after errors.
const relation_t *sink_node_read_input(node_t *node);
// Adds a sink of that type as the node's own. False after errors.
bool sink_node_plan(node_t *node, const sink_type_t *type, const void *config, const relation_t *input);
