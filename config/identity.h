// What a reload compares to tell which operators can go on as they are: see `identity` in plan_node_t.
#pragma once

#include "config/topology.h"

// For a topology that has no errors.
void identity_assign(topology_t *topology);
