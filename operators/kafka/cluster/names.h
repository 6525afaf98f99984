// The names that a cluster gives to things in Kafka. Stored state is found by them, so they are part of its format.
#pragma once

#include "runtime/arena.h"

enum { CLUSTER_LONGEST_GROUP = 100 };

bool cluster_group_is_valid(const char *group);
const char *cluster_default_group(arena_t *arena, const char *job);
// What follows the group in a repartition topic's name: "counts.group-3f9a2c01". It differs with `step` and `keys`.
const char *cluster_hop_name(arena_t *arena, const char *step, const char *keys);
