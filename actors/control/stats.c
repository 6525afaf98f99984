// Names, and what two snapshots say together.
#include "actors/control/stats.h"

#include "runtime/text/units.h"
#include "runtime/text/utf8.h"

#include <stdio.h>

// Shares of an actor's time.
#define HELD_UP 0.25
#define SATURATED 0.9
// Less time than this between snapshots says nothing about shares.
#define SHORTEST_SPAN (50 * MILLISECOND)
// Checkpoints have stopped when one has taken this long, and longer than its interval.
#define CHECKPOINT_PATIENCE (30 * SECOND)

// Rows. A shorter queue is a burst, and no sign of a slow receiver.
enum { LONG_QUEUE = 100 };

const char *stats_vital_name(vital_t vital) {
    static const char *const names[VITAL_COUNT] = {
        [VITAL_IN] = "in",
        [VITAL_OUT] = "out",
        [VITAL_LATE] = "late",
        [VITAL_ERRORS] = "errors",
        [VITAL_DROPPED] = "dropped",
        [VITAL_STATE_KEYS] = "state_keys",
        [VITAL_SPILLED] = "spilled",
        [VITAL_EVICTED] = "evicted",
        [VITAL_RAISED] = "raised",
        [VITAL_MUTED] = "muted",
        [VITAL_FIRING] = "firing",
        [VITAL_QUEUED] = "queued",
        [VITAL_QUEUED_BYTES] = "queued_bytes",
        [VITAL_DISCONNECTED] = "disconnected",
        [VITAL_BYTES_READ] = "bytes_read",
        [VITAL_BYTES_LEFT] = "bytes_left",
        [VITAL_LAG_MIN] = "lag_min",
        [VITAL_LAG_MEAN] = "lag_mean",
        [VITAL_LAG_MAX] = "lag_max",
        [VITAL_WATERMARK] = "watermark",
        [VITAL_LAST_ROW_AT] = "last_row_at",
    };
    return names[vital] ? names[vital] : "unnamed";
}

const char *stats_role_name(stats_role_t role) {
    static const char *const names[STATS_ROLES] = {"worker", "helper", "supervisor", "writer", "control"};
    return names[role];
}

const char *stats_state_name(const stats_t *self) {
    if (self->is_stopping || self->is_paused)
        return self->is_stopping ? "stopping" : "paused";
    if (self->cluster && !self->cluster->is_joined)
        return "joining";
    return self->cluster && stats_cluster_count(self->cluster, PARTITION_RESTORING) ? "restoring" : "running";
}

const stats_node_t *stats_find_node(const stats_t *self, const char *name) {
    for (size_t i = 0; i < self->node_count; i++)
        if (strcmp(self->nodes[i].name, name) == 0)
            return &self->nodes[i];
    return NULL;
}

const stats_actor_t *stats_find_actor(const stats_t *self, const char *name) {
    for (size_t i = 0; i < self->actor_count; i++)
        if (strcmp(self->actors[i].name, name) == 0)
            return &self->actors[i];
    return NULL;
}

bool stats_are_of_one_run(const stats_t *self, const stats_t *before) {
    return before && before->pid == self->pid && before->uptime <= self->uptime && before->reloads == self->reloads &&
           (self->cluster || before->actor_count == self->actor_count) && before->node_count == self->node_count &&
           strcmp(before->job, self->job) == 0;
}

static int64_t span_of(const stats_t *self, const stats_t *before) {
    return time_max(self->uptime - (stats_are_of_one_run(self, before) ? before->uptime : 0), 1);
}

static const stats_node_t *earlier_node(const stats_t *self, const stats_t *before, size_t node) {
    static const stats_node_t at_start;
    return stats_are_of_one_run(self, before) ? &before->nodes[node] : &at_start;
}

static double share_of(int64_t part, int64_t span) {
    return (double)time_max(0, time_min(part, span)) / (double)span;
}

// A member's actors come and go. One that is new is compared with its own start.
static const stats_actor_t *earlier_actor(const stats_t *self, const stats_t *before, size_t index, int64_t *span_p) {
    static const stats_actor_t at_start;
    const stats_actor_t *now = &self->actors[index], *then = NULL;
    if (stats_are_of_one_run(self, before))
        then = self->cluster && (index >= before->actor_count || strcmp(before->actors[index].name, now->name) != 0)
                   ? stats_find_actor(before, now->name)
                   : &before->actors[index];
    bool is_same = then && then->began == now->began;
    *span_p = time_max(self->uptime - (is_same ? before->uptime : now->began), 1);
    return is_same ? then : &at_start;
}

stats_shares_t stats_shares(const stats_t *self, const stats_t *before, size_t actor) {
    int64_t span = 0;
    const stats_actor_t *now = &self->actors[actor];
    const stats_actor_t *then = earlier_actor(self, before, actor, &span);
    return (stats_shares_t){share_of(now->busy - then->busy, span), share_of(now->blocked - then->blocked, span),
                            share_of(now->stalled - then->stalled, span)};
}

double stats_rate(const stats_t *self, const stats_t *before, size_t node, vital_t vital) {
    double change = (double)self->nodes[node].vitals[vital] - (double)earlier_node(self, before, node)->vitals[vital];
    return change * SECOND / (double)span_of(self, before);
}

static double emitted_by(const stats_actor_t *actor, size_t operator_index) {
    return operator_index < actor->emitted.count ? (double)actor->emitted.items[operator_index] : 0;
}

double stats_operator_rate(const stats_t *self, const stats_t *before, size_t actor, size_t operator_index) {
    int64_t span = 0;
    double earlier = emitted_by(earlier_actor(self, before, actor, &span), operator_index);
    return (emitted_by(&self->actors[actor], operator_index) - earlier) * SECOND / (double)span;
}

// The diagnosis

// The first finding is the one that is told.
PRINTF_LIKE(2) static void tell(stats_diagnosis_t *diagnosis, const char *format, ...) {
    if (diagnosis->text[0])
        return;
    buffer_t line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    text_t fitting = utf8_prefix(buffer_text(&line), sizeof(diagnosis->text) - 1);
    snprintf(diagnosis->text, sizeof(diagnosis->text), "%.*s", TEXT_ARGS(fitting));
    buffer_free(&line);
}

// What holds rows back for another kind of node is its repartition topic.
static const char *outlet_of(const stats_node_t *node) {
    return strcmp(node->kind, "sink") == 0 ? "sink" : "the repartition topic of";
}

static void blame_sink(const stats_t *self, const stats_node_t *sink, stats_diagnosis_t *diagnosis) {
    diagnosis->bottleneck_node = sink;
    diagnosis->bottleneck = sink->actors.count ? stats_find_actor(self, sink->actors.items[0]) : NULL;
}

static bool find_congested_sink(const stats_t *self, const stats_t *before, stats_diagnosis_t *diagnosis) {
    double worst = 0;
    const stats_node_t *sink = NULL;
    for (size_t i = 0; i < self->node_count; i++) {
        int64_t congested = self->nodes[i].congested - earlier_node(self, before, i)->congested;
        double share = share_of(congested, span_of(self, before));
        if (share >= HELD_UP && share > worst) {
            worst = share;
            sink = &self->nodes[i];
        }
    }
    if (!sink)
        return false;
    blame_sink(self, sink, diagnosis);
    tell(diagnosis, "the bottleneck is %s %s: it %s, and holds the job back %.0f%% of the time", outlet_of(sink),
         sink->name, sink->vitals[VITAL_DISCONNECTED] ? "is disconnected" : "is slow", 100 * worst);
    return true;
}

static bool is_held_up(const stats_t *self, const stats_t *before, const stats_actor_t *actor) {
    return stats_shares(self, before, (size_t)(actor - self->actors)).blocked >= HELD_UP;
}

// An actor that others wait for and that waits for none, or else one that has no time to spare.
static double pressure_on(const stats_t *self, const stats_t *before, size_t index) {
    const stats_actor_t *actor = &self->actors[index];
    if (actor->role > STATS_HELPER || is_held_up(self, before, actor))
        return 0;
    double busy = stats_shares(self, before, index).busy;
    for (const stats_actor_t *feeder = self->actors; feeder < actor; feeder++)
        for (size_t i = 0; i < feeder->feeds.count; i++)
            if (strcmp(feeder->feeds.items[i], actor->name) == 0 && is_held_up(self, before, feeder))
                return 1 + busy + share_of(actor->pipe_bytes, time_max(actor->pipe_limit, 1));
    return busy >= SATURATED ? busy : 0;
}

static bool find_busy_actor(const stats_t *self, const stats_t *before, stats_diagnosis_t *diagnosis) {
    double worst = 0;
    size_t index = 0;
    for (size_t i = 0; i < self->actor_count; i++) {
        double pressure = pressure_on(self, before, i);
        if (pressure > worst) {
            worst = pressure;
            index = i;
        }
    }
    if (worst <= 0)
        return false;
    const stats_actor_t *actor = diagnosis->bottleneck = &self->actors[index];
    if (actor->nodes.count == 1)
        diagnosis->bottleneck_node = stats_find_node(self, actor->nodes.items[0]);
    tell(diagnosis, "the bottleneck is actor %s: it is busy %.0f%% of the time", actor->name,
         100 * stats_shares(self, before, index).busy);
    return true;
}

// A sink with a large queue of its own falls behind long before it pushes back.
static void find_growing_queue(const stats_t *self, const stats_t *before, stats_diagnosis_t *diagnosis) {
    int64_t longest = LONG_QUEUE - 1;
    for (size_t i = 0; i < self->node_count; i++) {
        int64_t queued = self->nodes[i].vitals[VITAL_QUEUED];
        // At that rate the queue would take over a second to deliver.
        if (queued > longest && (double)queued > stats_rate(self, before, i, VITAL_OUT)) {
            longest = queued;
            blame_sink(self, &self->nodes[i], diagnosis);
        }
    }
    if (diagnosis->bottleneck_node)
        tell(diagnosis, "the bottleneck is %s %s: %s rows are waiting for it", outlet_of(diagnosis->bottleneck_node),
             diagnosis->bottleneck_node->name, count_label(longest).text);
}

stats_diagnosis_t stats_diagnose(const stats_t *self, const stats_t *before) {
    stats_diagnosis_t diagnosis = {0};
    for (size_t i = 0; i < self->actor_count && !diagnosis.stuck; i++)
        if (self->actors[i].is_stuck)
            diagnosis.stuck = &self->actors[i];
    if (diagnosis.stuck)
        tell(&diagnosis, "actor %s is stuck: one turn has taken %s", diagnosis.stuck->name,
             elapsed_label(diagnosis.stuck->turn).text);
    if (self->cluster && !self->cluster->is_joined && !self->is_stopping)
        tell(&diagnosis, "this member is not in group %s: it waits for Kafka", self->cluster->group);
    if (span_of(self, before) >= SHORTEST_SPAN && !find_congested_sink(self, before, &diagnosis) &&
        !find_busy_actor(self, before, &diagnosis))
        find_growing_queue(self, before, &diagnosis);
    const stats_checkpoint_t *checkpoint = &self->checkpoint;
    diagnosis.checkpoints_have_stopped =
        checkpoint->is_enabled && checkpoint->pending >= time_max(CHECKPOINT_PATIENCE, checkpoint->interval);
    if (diagnosis.checkpoints_have_stopped)
        tell(&diagnosis, "checkpoints have stopped: one has taken %s so far", elapsed_label(checkpoint->pending).text);
    for (size_t i = 0; i < self->node_count; i++)
        if (self->nodes[i].vitals[VITAL_DISCONNECTED])
            tell(&diagnosis, "%s %s is disconnected", self->nodes[i].kind, self->nodes[i].name);
    return diagnosis;
}
