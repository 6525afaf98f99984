#include "actors/metrics/exposition.h"

#include "runtime/memory.h"
#include "runtime/text/number.h"
#include "runtime/text/units.h"
#include "runtime/text/utf8.h"

#include <inttypes.h>

// Microseconds. Each power of two is an edge of latency_t's buckets, so the counts need no interpolation.
enum { LEAST_BOUND = 1 << 4, GREATEST_BOUND = 1 << 26 };

// A name says the rest: one that ends in "_total" is a counter, and one with "_seconds" is given in microseconds.
typedef struct {
    const char *name; // Without "tocsin_".
    const char *help;
    const char *kind; // Optional: other kinds of node have it only when it is not zero.
} family_t;

// A vital that is not here is a gauge, named "node_" and its name in `stats`.
static const family_t vital_families[VITAL_COUNT] = {
    [VITAL_IN] = {"node_rows_in_total", "Rows taken; for a source, records read, good or bad.", NULL},
    [VITAL_OUT] = {"node_rows_out_total", "Rows emitted; for a sink, rows written or delivered.", NULL},
    [VITAL_LATE] = {"node_rows_late_total", "Rows that were dead letters for being late.", NULL},
    [VITAL_ERRORS] = {"node_errors_total", "Dead letters for any other reason.", NULL},
    [VITAL_DROPPED] = {"node_dropped_total", "Rows, requests or connections lost to a bound.", NULL},
    [VITAL_STATE_KEYS] = {"node_state_keys", "Keys in the node's state.", NULL},
    [VITAL_SPILLED] = {"node_state_spilled", "Entries of the node's state that are only on disk.", NULL},
    [VITAL_EVICTED] = {"node_keys_evicted_total", "Keys whose state was lost to max_keys.", NULL},
    [VITAL_RAISED] = {"alerts_raised_total", "Alerts that have fired.", "alert"},
    [VITAL_MUTED] = {"alerts_muted_total", "Alerts that fired under a silence.", "alert"},
    [VITAL_FIRING] = {"alerts_firing", "Alerts that are firing now.", "alert"},
    [VITAL_QUEUED] = {"sink_queued_rows", "Rows that the sink has yet to deliver.", "sink"},
    [VITAL_QUEUED_BYTES] = {"sink_queued_bytes", "The size of the rows that the sink has yet to deliver.", "sink"},
    [VITAL_DISCONNECTED] = {"node_disconnected", "1 while a source or sink cannot reach its peer.", NULL},
    [VITAL_BYTES_READ] = {"source_read_bytes_total", "Bytes that the source has read.", "source"},
    [VITAL_BYTES_LEFT] = {"source_backlog_bytes", "Bytes known to be waiting at the source.", "source"},
    [VITAL_LAG_MIN] = {"source_lag_min_offsets", "Unread offsets of the least behind Kafka partition.", "source"},
    [VITAL_LAG_MEAN] = {"source_lag_mean_offsets", "Unread offsets of a Kafka partition, on average.", "source"},
    [VITAL_LAG_MAX] = {"source_lag_max_offsets", "Unread offsets of the most behind Kafka partition.", "source"},
    [VITAL_WATERMARK] = {"node_watermark_timestamp_seconds", "The node's watermark.", NULL},
    [VITAL_LAST_ROW_AT] = {"source_last_row_timestamp_seconds", "When the source last gave a good row.", "source"},
};

typedef struct {
    const stats_t *stats;
    buffer_t *out;
    family_t family;
    const char *type;
    bool is_announced;
} page_t;

static void begin_family(page_t *self, family_t family) {
    size_t size = strlen(family.name), suffix = strlen("_total");
    self->family = family;
    self->type = size > suffix && strcmp(family.name + size - suffix, "_total") == 0 ? "counter" : "gauge";
    self->is_announced = false;
}

// One byte of bad UTF-8 would fail the whole scrape.
static void write_label(buffer_t *out, const char *opening, const char *value) {
    buffer_printf(out, "%s=\"", opening);
    text_t text = text_of(value);
    for (size_t at = 0; at < text.size;) {
        uint32_t character = utf8_next(text, &at);
        if (character == '\\' || character == '"' || character == '\n')
            buffer_append_char(out, '\\');
        utf8_write(character == '\n' ? 'n' : character, out);
    }
    buffer_append_char(out, '"');
}

static void write_seconds(int64_t duration, buffer_t *out) {
    uint64_t magnitude = integer_magnitude(duration);
    buffer_append_string(out, duration < 0 ? "-" : "");
    integer_write_padded(magnitude / SECOND, 1, out);
    buffer_append_char(out, '.');
    integer_write_padded(magnitude % SECOND, 6, out);
}

// The label is `topology` because Prometheus sets `job` itself.
static void open_sample(page_t *self, const char *suffix) {
    const char *name = self->family.name;
    if (!self->is_announced)
        buffer_printf(self->out, "# HELP tocsin_%s %s\n# TYPE tocsin_%s %s\n", name, self->family.help, name,
                      self->type);
    self->is_announced = true;
    buffer_printf(self->out, "tocsin_%s%s", name, suffix);
    write_label(self->out, "{topology", self->stats->job);
}

static void open_node_sample(page_t *self, const char *suffix, const stats_node_t *node) {
    open_sample(self, suffix);
    write_label(self->out, ",node", node->name);
    write_label(self->out, ",kind", node->kind);
}

static void close_sample_as(page_t *self, int64_t value, bool is_duration) {
    buffer_append_string(self->out, "} ");
    (is_duration ? write_seconds : integer_write)(value, self->out);
    buffer_append_char(self->out, '\n');
}

static void close_sample(page_t *self, int64_t value) {
    close_sample_as(self, value, strstr(self->family.name, "_seconds") != NULL);
}

// The job

// A member's checkpoints stop while Kafka is away, and to restart every member for that would only slow the recovery.
static bool is_healthy(const stats_t *stats, const stats_diagnosis_t *diagnosis) {
    return !diagnosis->stuck && (stats->cluster || !diagnosis->checkpoints_have_stopped);
}

static void write_job_value(page_t *self, const char *name, const char *help, int64_t value) {
    if (value == TIME_MIN)
        return;
    begin_family(self, (family_t){name, help, NULL});
    open_sample(self, "");
    close_sample(self, value);
}

static void write_job(page_t *self) {
    const stats_t *stats = self->stats;
    stats_diagnosis_t diagnosis = stats_diagnose(stats, NULL);
    begin_family(self, (family_t){"build_info", "Always 1. The label has the release.", NULL});
    open_sample(self, "");
    write_label(self->out, ",version", TOCSIN_VERSION);
    close_sample(self, 1);
    write_job_value(self, "uptime_seconds", "Time since the job started.", stats->uptime);
    write_job_value(self, "healthy", "0 while an actor is stuck or checkpoints have stopped.",
                    is_healthy(stats, &diagnosis));
    write_job_value(self, "paused", "1 while the job is paused.", stats->is_paused);
    write_job_value(self, "stopping", "1 once the job has been told to stop.", stats->is_stopping);
    write_job_value(self, "reloads_total", "Reloads that took effect.", stats->reloads);
    write_job_value(self, "reload_refused", "1 if the last reload was refused.", stats->is_outdated);
}

static void write_checkpoints(page_t *self) {
    const stats_checkpoint_t *checkpoint = &self->stats->checkpoint;
    if (!checkpoint->is_enabled)
        return;
    write_job_value(self, "checkpoints_total", "Checkpoints committed.", checkpoint->count);
    write_job_value(self, "checkpoint_epoch", "The last epoch committed, in this run or before.", self->stats->epoch);
    write_job_value(self, "checkpoint_interval_seconds", "The time between checkpoints.", checkpoint->interval);
    write_job_value(self, "checkpoint_age_seconds", "Time since the last checkpoint, or else since the start.",
                    checkpoint->age == TIME_MIN && !self->stats->cluster ? self->stats->uptime : checkpoint->age);
    write_job_value(self, "checkpoint_pending_seconds", "How long the checkpoint under way has taken so far.",
                    time_max(checkpoint->pending, 0));
    write_job_value(self, "checkpoint_last_duration_seconds", "How long the last checkpoint took.",
                    checkpoint->duration);
    write_job_value(self, "checkpoint_last_size_bytes", "What the last checkpoint with changes wrote.",
                    checkpoint->bytes);
}

// A member

static void write_partition_value(page_t *self, const stats_partition_t *held, int64_t value) {
    if (value < 0)
        return;
    open_sample(self, "");
    buffer_printf(self->out, ",partition=\"%" PRId64 "\"", held->partition);
    write_label(self->out, ",role", stats_partition_role_name(held->role));
    close_sample(self, value);
}

#define WRITE_PARTITIONS(self, field, name, help)                                                                      \
    do {                                                                                                               \
        begin_family(self, (family_t){name, help, NULL});                                                              \
        for (size_t i = 0; i < (self)->stats->cluster->held_count; i++)                                                \
            write_partition_value(self, &(self)->stats->cluster->held[i], (self)->stats->cluster->held[i].field);      \
    } while (0)

static void write_cluster(page_t *self) {
    const stats_cluster_t *cluster = self->stats->cluster;
    if (!cluster)
        return;
    write_job_value(self, "cluster_joined", "1 while this member is in its group.", cluster->is_joined);
    write_job_value(self, "cluster_members", "The group's members, as last heard.", cluster->members);
    write_job_value(self, "cluster_partitions", "The whole job's partitions; 0 until known.", cluster->partitions);
    write_job_value(self, "cluster_rebalances_total", "Rebalances of the group.", cluster->rebalances);
    write_job_value(self, "cluster_fencings_total", "Partitions dropped with no last checkpoint.", cluster->fencings);
    begin_family(self, (family_t){"cluster_held_partitions", "This member's partitions in each role.", NULL});
    for (partition_role_t role = 0; role < PARTITION_ROLES; role++) {
        open_sample(self, "");
        write_label(self->out, ",role", stats_partition_role_name(role));
        close_sample(self, (int64_t)stats_cluster_count(cluster, role));
    }
    WRITE_PARTITIONS(self, replayed, "partition_replayed_offsets", "Replayed by the last restore, or by a standby.");
    WRITE_PARTITIONS(self, lag, "partition_lag_offsets", "Changelog offsets that are still to replay.");
    WRITE_PARTITIONS(self, restore_time, "partition_restore_seconds",
                     "From being given it until it ran, or until now.");
}

// Actors

static void write_actor_value(page_t *self, const stats_actor_t *actor, int64_t value) {
    open_sample(self, "");
    write_label(self->out, ",actor", actor->name);
    write_label(self->out, ",role", stats_role_name(actor->role));
    close_sample(self, value);
}

#define WRITE_ACTORS(self, field, name, help)                                                                          \
    do {                                                                                                               \
        begin_family(self, (family_t){name, help, NULL});                                                              \
        for (size_t i = 0; i < (self)->stats->actor_count; i++)                                                        \
            write_actor_value(self, &(self)->stats->actors[i], (self)->stats->actors[i].field);                        \
    } while (0)

static void write_actors(page_t *self) {
    WRITE_ACTORS(self, busy, "actor_busy_seconds_total", "Time on a processor.");
    WRITE_ACTORS(self, blocked, "actor_blocked_seconds_total", "Time spent waiting for room in a pipe.");
    WRITE_ACTORS(self, stalled, "actor_stalled_seconds_total", "Time spent waiting for a sink or the disk.");
    WRITE_ACTORS(self, turn, "actor_turn_seconds", "How long the present turn has lasted.");
    WRITE_ACTORS(self, is_stuck, "actor_stuck", "1 while one turn has lasted too long.");
    WRITE_ACTORS(self, pipe_bytes, "actor_pipe_bytes", "What is queued in the fullest pipe that the actor reads.");
    WRITE_ACTORS(self, pipe_limit, "actor_pipe_limit_bytes", "What makes a pipe full; 0 if the actor reads none.");
}

// Nodes

static void write_node_value(page_t *self, const stats_node_t *node, int64_t value) {
    if (value == TIME_MIN || (!value && self->family.kind && strcmp(self->family.kind, node->kind) != 0))
        return;
    open_node_sample(self, "", node);
    close_sample(self, value);
}

#define WRITE_NODES(self, field, name, help, kind)                                                                     \
    do {                                                                                                               \
        begin_family(self, (family_t){name, help, kind});                                                              \
        for (size_t i = 0; i < (self)->stats->node_count; i++)                                                         \
            write_node_value(self, &(self)->stats->nodes[i], (self)->stats->nodes[i].field);                           \
    } while (0)

static void write_vital(page_t *self, vital_t vital) {
    arena_t arena = {0};
    family_t family = vital_families[vital];
    if (!family.name)
        family =
            (family_t){arena_printf(&arena, "node_%s", stats_vital_name(vital)),
                       arena_printf(&arena, "The node's `%s`, as in tocsin stats.", stats_vital_name(vital)), NULL};
    WRITE_NODES(self, vitals[vital], family.name, family.help, family.kind);
    arena_free(&arena);
}

static void write_latency(page_t *self, const stats_node_t *node) {
    int64_t rows = 0;
    size_t bucket = 0;
    for (int64_t bound = LEAST_BOUND; bound <= GREATEST_BOUND; bound *= 2) {
        while (latency_bucket_limit(bucket) < bound)
            rows += node->latency.counts[bucket++];
        open_node_sample(self, "_bucket", node);
        buffer_append_string(self->out, ",le=\"");
        write_seconds(bound, self->out);
        buffer_append_char(self->out, '"');
        close_sample_as(self, rows, false);
    }
    rows = latency_count(&node->latency);
    open_node_sample(self, "_bucket", node);
    write_label(self->out, ",le", "+Inf");
    close_sample_as(self, rows, false);
    open_node_sample(self, "_sum", node);
    close_sample_as(self, node->latency.sum, true);
    open_node_sample(self, "_count", node);
    close_sample_as(self, rows, false);
}

static void write_nodes(page_t *self) {
    for (vital_t vital = 0; vital < VITAL_COUNT; vital++)
        write_vital(self, vital);
    WRITE_NODES(self, state_bytes, "node_state_bytes", "An estimate of the node's keyed state in memory.", NULL);
    WRITE_NODES(self, watermark_lag, "node_watermark_lag_seconds", "How far the watermark is behind the clock.", NULL);
    WRITE_NODES(self, hop_lag, "node_hop_lag_offsets", "Unread offsets of the most behind repartition partition.",
                NULL);
    WRITE_NODES(self, is_idle, "node_idle", "1 while the node's input is caught up and quiet.", NULL);
    WRITE_NODES(self, has_ended, "node_ended", "1 once the node's input has ended.", NULL);
    WRITE_NODES(self, congested, "sink_congested_seconds_total", "Time spent full, holding the job back.", "sink");
    begin_family(self, (family_t){"node_latency_seconds", "From a row's arrival until the node passed it on.", NULL});
    self->type = "histogram";
    for (size_t i = 0; i < self->stats->node_count; i++)
        write_latency(self, &self->stats->nodes[i]);
}

void exposition_write(const stats_t *stats, buffer_t *out) {
    page_t page = {.stats = stats, .out = out};
    write_job(&page);
    write_checkpoints(&page);
    write_cluster(&page);
    write_actors(&page);
    write_nodes(&page);
}

static void write_fault(const stats_t *stats, const stats_diagnosis_t *diagnosis, buffer_t *out) {
    if (diagnosis->stuck)
        utf8_write_printable(text_of(diagnosis->text), out);
    else if (diagnosis->checkpoints_have_stopped)
        buffer_printf(out, "checkpoints have stopped: one has taken %s so far",
                      elapsed_label(stats->checkpoint.pending).text);
}

// The probe passes if nothing has been written since `start`.
static bool conclude(size_t start, buffer_t *out) {
    bool is_well = out->size == start;
    buffer_append_string(out, is_well ? "ok\n" : "\n");
    return is_well;
}

bool exposition_write_health(const stats_t *stats, buffer_t *out) {
    size_t start = out->size;
    stats_diagnosis_t diagnosis = stats_diagnose(stats, NULL);
    if (!is_healthy(stats, &diagnosis))
        write_fault(stats, &diagnosis, out);
    return conclude(start, out);
}

bool exposition_write_readiness(const stats_t *stats, buffer_t *out) {
    size_t start = out->size;
    const stats_cluster_t *cluster = stats->cluster;
    stats_diagnosis_t diagnosis = stats_diagnose(stats, NULL);
    if (stats->is_stopping)
        buffer_append_string(out, "stopping");
    else if (cluster && !cluster->is_joined)
        buffer_append_string(out, "not in the group");
    else if (cluster && stats_cluster_count(cluster, PARTITION_RESTORING))
        stats_cluster_summarize(cluster, out);
    else if (cluster && cluster->awaits_share)
        buffer_append_string(out, "waiting for its share of the partitions");
    else
        write_fault(stats, &diagnosis, out);
    return conclude(start, out);
}
