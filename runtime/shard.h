// One partition of a [cluster] job, as its operators see it. A member runs the whole plan once for each partition that
// it has, and they share that plan.
#pragma once

#include "runtime/plan.h"

#include <stdatomic.h>

// What a source tells the operators that send its rows to other partitions.
typedef struct {
    // Of the message whose rows it is emitting. For operators fused with it alone.
    const char *topic;
    int32_t partition;
    int64_t offset;
    _Atomic int64_t proved_until; // By the monotonic clock: it was shown to have nothing unread shortly before. Or 0.
} shard_feed_t;

typedef struct {
    size_t index, count;
    const char *folder;  // Stands for the checkpoint folder. Nothing in it follows the partition to another member.
    shard_feed_t *feeds; // Zeroed, for each node of the plan.
    // By CLOCK_BOOTTIME: after this the group may have given the partition away. Once passed, it is never renewed.
    _Atomic int64_t lease_until;
} shard_t;

static inline bool shard_has_lapsed(const shard_t *self) {
    return self && clock_read(CLOCK_BOOTTIME) >= atomic_load_explicit(&self->lease_until, memory_order_relaxed);
}

// The partition that a key's rows are sent to. Stored state lies there, so this is part of the stored format.
size_t shard_of_key(text_t key, size_t count);
// Whether the rows with that key would come to this partition's instance of the node. True with no shard.
bool shard_owns(const shard_t *self, const plan_node_t *node, text_t key);
