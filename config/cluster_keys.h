// The section `[cluster]`.
#pragma once

#include "config/topology.h"

extern const option_t cluster_options[];

void cluster_keys_read(topology_t *topology, toml_t *value);
// Once the job has its name, and before its nodes are defined.
void cluster_keys_settle(topology_t *topology);
