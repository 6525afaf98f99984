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
    if (checkpoint->count)
        last = arena_printf(arena, "checkpoint %" PRId64 ": %s ago, took %s, %s", stats->epoch,
                            wording_elapsed(checkpoint->age).text, wording_elapsed(checkpoint->duration).text,
                            size_label(checkpoint->bytes).text);
    if (checkpoint->pending < SECOND)
        return last;
    return arena_printf(arena, "%s; the next has taken %s", last, elapsed_label(checkpoint->pending).text);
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
    if (node->inputs.count > 1 && *node->held_by)
        buffer_printf(&notes, ", time held by %s", node->held_by_source);
    buffer_append_string(&notes, node->has_ended ? ", ended" : node->is_idle ? ", idle" : "");
    size_t skipped = notes.size ? strlen(", ") : 0;
    return arena_take_string(arena, &notes) + skipped;
}
