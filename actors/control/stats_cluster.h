// What a member of a [cluster] job adds to a snapshot. Durations are microseconds.
#pragma once

#include "runtime/buffer.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    PARTITION_RESTORING, // It is this member's, which is fencing the last owner or replaying the changelog.
    PARTITION_ACTIVE,
    PARTITION_RELEASING, // It takes its last checkpoint here.
    PARTITION_STANDBY,
    PARTITION_ROLES,
} partition_role_t;

typedef struct {
    int64_t partition;
    partition_role_t role;
    int64_t replayed;     // Changelog offsets, by the restore that is under way or the last one; or by a standby.
    int64_t lag;          // Changelog offsets that are still to replay, or -1 until that is known.
    int64_t restore_time; // From being given the partition until it ran, or until now. 0 for a standby.
    bool was_rebuilt;     // That replay began with no usable copy on this machine.
} stats_partition_t;

typedef struct {
    const char *group;
    const char *member; // Its id in the group, or "".
    bool is_joined;
    bool awaits_share;       // The group has yet to deal it its partitions, or one of them has yet to be opened.
    int64_t members;         // As last heard, or 0.
    int64_t partitions;      // Of the whole job, or 0 until that is known.
    int64_t rebalances;      // In this run.
    int64_t fencings;        // Partitions that it had to drop with no last checkpoint, in this run.
    stats_partition_t *held; // In order.
    size_t held_count;
} stats_cluster_t;

// As in JSON: "restoring".
const char *stats_partition_role_name(partition_role_t role);
size_t stats_cluster_count(const stats_cluster_t *self, partition_role_t role);
// How much of its replay is done, from 0 to 1.
double stats_partition_progress(const stats_partition_t *self);
// "3 of 6 partitions, 1 restoring, 2 standby".
void stats_cluster_summarize(const stats_cluster_t *self, buffer_t *out);
