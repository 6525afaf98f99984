// What `stats` and `top` both say about a snapshot. The text is not escaped.
#pragma once

#include "actors/control/stats.h"
#include "runtime/text/units.h"

// A dash for TIME_MIN.
label_t wording_elapsed(int64_t duration);
const char *wording_checkpoint(const stats_t *stats, arena_t *arena);
// What is unusual about a node, the worst first: "full, 300 queued". It may be empty.
const char *wording_notes(const stats_node_t *node, arena_t *arena);
// "2 of 6 partitions, 1 standby; group tocsin.guard, 3 members".
const char *wording_member(const stats_cluster_t *cluster, arena_t *arena);
// "42%" while it restores, "lag 120" for a standby, or else "".
const char *wording_replay(const stats_partition_t *held, arena_t *arena);
