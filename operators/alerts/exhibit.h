// An alert's keys as rows, for a person to read.
#pragma once

#include "runtime/exhibit.h"

// As an operator's `exhibit`.
const exhibit_t *alert_exhibit(const plan_node_t *node, arena_t *arena);
