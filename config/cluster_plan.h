// Makes the plan of a [cluster] job: each keyed step gets its rows in the partition that has their key, through a
// repartition topic unless they are there already.
#pragma once

#include "config/topology.h"

// Once the nodes are defined with no error, and before the plan is finished.
void cluster_plan_cut(topology_t *topology);
