// A snapshot as JSON. Durations are seconds, times are RFC 3339, and either is null when there is none.
#include "actors/control/stats.h"

#include "runtime/text/render.h"
#include "runtime/time/timestamp.h"

#include <inttypes.h>

static void put_comma(buffer_t *out) {
    if (!strchr("{[", out->data[out->size - 1]))
        buffer_append_char(out, ',');
}

static void put_key(buffer_t *out, const char *key) {
    put_comma(out);
    render_json_string(text_of(key), out);
    buffer_append_char(out, ':');
}

static void put_raw(buffer_t *out, const char *key, const char *json) {
    put_key(out, key);
    buffer_append_string(out, json);
}

static void put_integer(buffer_t *out, const char *key, int64_t integer) {
    put_key(out, key);
    buffer_printf(out, "%" PRId64, integer);
}

static void put_bool(buffer_t *out, const char *key, bool truth) {
    put_raw(out, key, truth ? "true" : "false");
}

// Not by "%f", whose point depends on the locale.
static void put_millionths(buffer_t *out, const char *key, int64_t count) {
    put_key(out, key);
    if (count < 0 || count == TIME_NEVER)
        buffer_append_string(out, "null");
    else
        buffer_printf(out, "%" PRId64 ".%06" PRId64, count / SECOND, count % SECOND);
}

static void put_real(buffer_t *out, const char *key, double real) {
    put_millionths(out, key, (int64_t)(real * SECOND));
}

// An empty one is null.
static void put_string(buffer_t *out, const char *key, const char *string) {
    put_key(out, key);
    if (*string)
        render_json_string(text_of(string), out);
    else
        buffer_append_string(out, "null");
}

static void put_strings(buffer_t *out, const char *key, strings_t strings) {
    put_raw(out, key, "[");
    for (size_t i = 0; i < strings.count; i++) {
        put_comma(out);
        render_json_string(text_of(strings.items[i]), out);
    }
    buffer_append_char(out, ']');
}

static void put_time(buffer_t *out, const char *key, int64_t time) {
    put_raw(out, key, time == TIME_MIN ? "null" : "\"");
    if (time == TIME_MIN)
        return;
    timestamp_write_rfc3339(time, out);
    buffer_append_char(out, '"');
}

static void put_checkpoint(buffer_t *out, const stats_checkpoint_t *checkpoint) {
    put_raw(out, "checkpoint", checkpoint->is_enabled ? "{" : "null");
    if (!checkpoint->is_enabled)
        return;
    put_integer(out, "count", checkpoint->count);
    put_integer(out, "bytes", checkpoint->bytes);
    put_millionths(out, "interval", checkpoint->interval);
    put_millionths(out, "age", checkpoint->age);
    put_millionths(out, "duration", checkpoint->duration);
    put_millionths(out, "pending", checkpoint->pending);
    buffer_append_char(out, '}');
}

static void put_partition(buffer_t *out, const stats_partition_t *held) {
    put_comma(out);
    buffer_append_char(out, '{');
    put_integer(out, "partition", held->partition);
    put_string(out, "role", stats_partition_role_name(held->role));
    put_integer(out, "replayed", held->replayed);
    if (held->lag < 0)
        put_raw(out, "lag", "null");
    else
        put_integer(out, "lag", held->lag);
    put_millionths(out, "restore_time", held->restore_time);
    put_bool(out, "rebuilt", held->was_rebuilt);
    buffer_append_char(out, '}');
}

static void put_cluster(buffer_t *out, const stats_cluster_t *cluster) {
    put_raw(out, "cluster", "{");
    put_string(out, "group", cluster->group);
    put_string(out, "member", cluster->member);
    put_bool(out, "joined", cluster->is_joined);
    put_integer(out, "members", cluster->members);
    put_integer(out, "partitions", cluster->partitions);
    put_integer(out, "rebalances", cluster->rebalances);
    put_integer(out, "fencings", cluster->fencings);
    put_raw(out, "held", "[");
    for (size_t i = 0; i < cluster->held_count; i++)
        put_partition(out, &cluster->held[i]);
    buffer_append_string(out, "]}");
}

static void put_diagnosis(buffer_t *out, stats_diagnosis_t diagnosis) {
    put_raw(out, "diagnosis", "{");
    put_string(out, "bottleneck", diagnosis.bottleneck ? diagnosis.bottleneck->name : "");
    put_string(out, "bottleneck_node", diagnosis.bottleneck_node ? diagnosis.bottleneck_node->name : "");
    put_string(out, "stuck", diagnosis.stuck ? diagnosis.stuck->name : "");
    put_bool(out, "checkpoints_stopped", diagnosis.checkpoints_have_stopped);
    put_string(out, "text", diagnosis.text);
    buffer_append_char(out, '}');
}

static void put_actor(buffer_t *out, const stats_actor_t *actor, stats_shares_t shares) {
    put_comma(out);
    buffer_append_char(out, '{');
    put_string(out, "name", actor->name);
    put_string(out, "role", stats_role_name(actor->role));
    put_strings(out, "operators", actor->operators);
    put_strings(out, "nodes", actor->nodes);
    put_strings(out, "feeds", actor->feeds);
    put_real(out, "busy", shares.busy);
    put_real(out, "blocked", shares.blocked);
    put_real(out, "stalled", shares.stalled);
    put_millionths(out, "busy_time", actor->busy);
    put_millionths(out, "blocked_time", actor->blocked);
    put_millionths(out, "stalled_time", actor->stalled);
    put_bool(out, "stuck", actor->is_stuck);
    put_integer(out, "pipe_bytes", actor->pipe_bytes);
    put_integer(out, "pipe_limit", actor->pipe_limit);
    buffer_append_char(out, '}');
}

static void put_latency(buffer_t *out, const latency_t *latency) {
    int64_t count = latency_count(latency);
    put_raw(out, "latency", count ? "{" : "null");
    if (!count)
        return;
    put_integer(out, "count", count);
    put_millionths(out, "p50", latency_quantile(latency, 0.5));
    put_millionths(out, "p99", latency_quantile(latency, 0.99));
    put_millionths(out, "max", latency->max);
    buffer_append_char(out, '}');
}

static void put_node(buffer_t *out, const stats_t *stats, const stats_t *before, size_t index) {
    const stats_node_t *node = &stats->nodes[index];
    put_raw(out, node->name, "{");
    put_string(out, "kind", node->kind);
    put_strings(out, "inputs", node->inputs);
    put_strings(out, "actors", node->actors);
    for (vital_t vital = 0; vital < VITAL_COUNT; vital++)
        (vital < VITAL_SUMMED ? put_integer : put_time)(out, stats_vital_name(vital), node->vitals[vital]);
    put_real(out, "in_rate", stats_rate(stats, before, index, VITAL_IN));
    put_real(out, "out_rate", stats_rate(stats, before, index, VITAL_OUT));
    put_integer(out, "state_bytes", node->state_bytes);
    if (node->hop_lag != TIME_MIN)
        put_integer(out, "hop_lag", node->hop_lag);
    put_latency(out, &node->latency);
    put_millionths(out, "watermark_lag", node->watermark_lag);
    put_string(out, "held_by", node->held_by);
    put_string(out, "held_by_source", node->held_by_source);
    put_bool(out, "idle", node->is_idle);
    put_bool(out, "congested", node->is_congested);
    put_bool(out, "ended", node->has_ended);
    buffer_append_char(out, '}');
}

void stats_write_json(const stats_t *self, const stats_t *before, buffer_t *out) {
    buffer_append_char(out, '{');
    put_string(out, "job", self->job);
    put_integer(out, "pid", self->pid);
    put_integer(out, "epoch", self->epoch);
    put_time(out, "time", self->taken_at);
    put_millionths(out, "uptime", self->uptime);
    put_integer(out, "memory", self->memory);
    if (self->has_ended)
        put_bool(out, "ended", true);
    put_bool(out, "paused", self->is_paused);
    put_bool(out, "stopping", self->is_stopping);
    put_integer(out, "reloads", self->reloads);
    put_bool(out, "reload_refused", self->is_outdated);
    put_checkpoint(out, &self->checkpoint);
    if (self->cluster)
        put_cluster(out, self->cluster);
    put_diagnosis(out, stats_diagnose(self, before));
    put_raw(out, "actors", "[");
    for (size_t i = 0; i < self->actor_count; i++)
        put_actor(out, &self->actors[i], stats_shares(self, before, i));
    buffer_append_char(out, ']');
    put_raw(out, "nodes", "{");
    for (size_t i = 0; i < self->node_count; i++)
        put_node(out, self, before, i);
    buffer_append_string(out, "}}");
}
