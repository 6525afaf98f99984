// The store of one partition of a cluster job. It reads from the replica, and writes to Kafka first.
#pragma once

#include "operators/kafka/cluster/replica.h"
#include "operators/kafka/cluster/scribe.h"

// The scribe has fenced, and the replica has caught up since. Both outlive it.
store_t *changelog_store_new(replica_t *replica, scribe_t *scribe);
// Counts its writes.
int64_t changelog_store_commits(store_t *store);
