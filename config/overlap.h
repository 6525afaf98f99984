// File sinks that would write where a file source reads, or where another file sink writes.
#pragma once

#include "config/topology.h"

// Gives each such sink an error at its `path`. Every node has been defined. It looks at names, and opens no file.
void overlap_check(topology_t *topology);
