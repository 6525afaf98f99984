#include "actors/control/stats_cluster.h"

#include <inttypes.h>

const char *stats_partition_role_name(partition_role_t role) {
    static const char *const names[PARTITION_ROLES] = {"restoring", "active", "releasing", "standby"};
    return names[role];
}

size_t stats_cluster_count(const stats_cluster_t *self, partition_role_t role) {
    size_t count = 0;
    for (size_t i = 0; i < self->held_count; i++)
        count += self->held[i].role == role;
    return count;
}

double stats_partition_progress(const stats_partition_t *self) {
    if (self->lag <= 0)
        return self->lag == 0;
    return (double)self->replayed / ((double)self->replayed + (double)self->lag);
}

void stats_cluster_summarize(const stats_cluster_t *self, buffer_t *out) {
    size_t standby = stats_cluster_count(self, PARTITION_STANDBY);
    if (self->partitions)
        buffer_printf(out, "%zu of %" PRId64 " partition%s", self->held_count - standby, self->partitions,
                      self->partitions == 1 ? "" : "s");
    else
        buffer_append_string(out, "no partition yet");
    for (partition_role_t role = 0; role < PARTITION_ROLES; role++)
        if (role != PARTITION_ACTIVE && stats_cluster_count(self, role))
            buffer_printf(out, ", %zu %s", stats_cluster_count(self, role), stats_partition_role_name(role));
}
