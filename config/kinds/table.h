#pragma once

#include "config/node.h"

// Gives the node its relation, without asking whether this machine can read the table.
bool table_node_read(node_t *node);
