#include "tools/cli/wording.h"

#include <inttypes.h>

label_t wording_elapsed(int64_t duration) {
    return duration == TIME_MIN ? (label_t){"-"} : elapsed_label(duration);
}

const char *wording_checkpoint(const stats_t *stats, arena_t *arena) {
    const stats_checkpoint_t *checkpoint = &stats->checkpoint;
    if (!checkpoint->is_enabled)
        return "no checkpoints: state is in memory only";
    const char *last = "no checkpoint yet in this run";
    if (stats->cluster && checkpoint->count)
        last = arena_printf(arena, "%s checkpoints in this run%s", count_label(checkpoint->count).text,
                            checkpoint->age == TIME_MIN ? ""
                                                        : arena_printf(arena, "; the stalest partition's was %s ago",
                                                                       elapsed_label(checkpoint->age).text));
    else if (checkpoint->count)
        last = arena_printf(arena, "checkpoint %" PRId64 ": %s ago, took %s, %s", stats->epoch,
                            wording_elapsed(checkpoint->age).text, wording_elapsed(checkpoint->duration).text,
                            size_label(checkpoint->bytes).text);
    if (checkpoint->pending < SECOND)
        return last;
    return arena_printf(arena, "%s; the next has taken %s", last, elapsed_label(checkpoint->pending).text);
}

const char *wording_member(const stats_cluster_t *cluster, arena_t *arena) {
    buffer_t line = {0};
    stats_cluster_summarize(cluster, &line);
    buffer_printf(&line, "; group %s", cluster->group);
    if (cluster->members)
        buffer_printf(&line, ", %" PRId64 " member%s", cluster->members, cluster->members == 1 ? "" : "s");
    if (cluster->fencings)
        buffer_printf(&line, "; %" PRId64 " fenced", cluster->fencings);
    return arena_take_string(arena, &line);
}

const char *wording_replay(const stats_partition_t *held, arena_t *arena) {
    if (held->role == PARTITION_STANDBY)
        return held->lag < 0 ? "lag ?" : arena_printf(arena, "lag %s", count_label(held->lag).text);
    if (held->role != PARTITION_RESTORING)
        return "";
    return held->lag < 0 ? "?%" : arena_printf(arena, "%d%%", (int)(100 * stats_partition_progress(held)));
}

const char *wording_notes(const stats_node_t *node, arena_t *arena) {
    const int64_t *vitals = node->vitals;
    buffer_t notes = {0};
    buffer_append_string(&notes, vitals[VITAL_DISCONNECTED] ? ", disconnected" : "");
    buffer_append_string(&notes, node->is_congested ? ", full" : "");
    if (vitals[VITAL_FIRING])
        buffer_printf(&notes, ", %s firing", count_label(vitals[VITAL_FIRING]).text);
    if (vitals[VITAL_MUTED])
        buffer_printf(&notes, ", %s muted", count_label(vitals[VITAL_MUTED]).text);
    if (vitals[VITAL_DROPPED])
        buffer_printf(&notes, ", %s dropped", count_label(vitals[VITAL_DROPPED]).text);
    if (vitals[VITAL_EVICTED])
        buffer_printf(&notes, ", %s evicted", count_label(vitals[VITAL_EVICTED]).text);
    if (vitals[VITAL_QUEUED])
        buffer_printf(&notes, ", %s queued", count_label(vitals[VITAL_QUEUED]).text);
    if (vitals[VITAL_BYTES_LEFT])
        buffer_printf(&notes, ", %s unread", size_label(vitals[VITAL_BYTES_LEFT]).text);
    if (vitals[VITAL_LAG_MAX])
        buffer_printf(&notes, ", lag min %s, mean %s, max %s", count_label(vitals[VITAL_LAG_MIN]).text,
                      count_label(vitals[VITAL_LAG_MEAN]).text, count_label(vitals[VITAL_LAG_MAX]).text);
    if (node->hop_lag > 0)
        buffer_printf(&notes, ", hop lag %s", count_label(node->hop_lag).text);
    if (node->inputs.count > 1 && *node->held_by)
        buffer_printf(&notes, ", time held by %s", node->held_by_source);
    buffer_append_string(&notes, node->has_ended ? ", ended" : node->is_idle ? ", idle" : "");
    size_t skipped = notes.size ? strlen(", ") : 0;
    return arena_take_string(arena, &notes) + skipped;
}
