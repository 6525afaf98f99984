#include "runtime/shard.h"

#include <xxhash.h>

// Not key_group's hash, or a partition's keys would crowd into a few of its lanes.
enum { PARTITION_SEED = 1 };

size_t shard_of_key(text_t key, size_t count) {
    return key.size ? XXH3_64bits_withSeed(key.data, key.size, PARTITION_SEED) % count : 0;
}

bool shard_owns(const shard_t *self, const plan_node_t *node, text_t key) {
    if (!self || node->placing == PLACING_ANYWHERE)
        return true;
    return self->index == (node->placing == PLACING_BY_KEY ? shard_of_key(key, self->count) : 0);
}
