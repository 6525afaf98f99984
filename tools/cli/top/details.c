// All that is known of the selected node or actor, whatever columns the screen has room for.
#include "runtime/time/timestamp.h"
#include "tools/cli/top/figures.h"
#include "tools/cli/top/scene.h"

enum { TOPIC_WIDTH = 9 };

static pen_t begin_topic(area_t *area, const char *topic) {
    pen_t pen = pen_next(area);
    pen_t margin = pen_split(&pen, 2 + TOPIC_WIDTH);
    pen_printf(&margin, TONE_FAINT, "  %s", topic);
    return pen;
}

static const char *listed(const scene_t *scene, const char *lead, strings_t names) {
    buffer_t list = {0};
    for (size_t i = 0; i < names.count; i++)
        buffer_printf(&list, "%s%s", i ? ", " : lead, names.items[i]);
    return arena_take_string(scene->arena, &list);
}

static void write_loss(pen_t *pen, int64_t count, const char *what) {
    pen_write(pen, TONE_PLAIN, ", ");
    pen_printf(pen, count ? TONE_WARNING : TONE_PLAIN, "%s %s", count_label(count).text, what);
}

static void draw_rows(const stats_node_t *node, pen_t pen) {
    const int64_t *vitals = node->vitals;
    pen_printf(&pen, TONE_PLAIN, "%s in, %s out", count_label(vitals[VITAL_IN]).text,
               count_label(vitals[VITAL_OUT]).text);
    write_loss(&pen, vitals[VITAL_LATE], "late");
    write_loss(&pen, vitals[VITAL_ERRORS], vitals[VITAL_ERRORS] == 1 ? "error" : "errors");
    write_loss(&pen, vitals[VITAL_DROPPED], "dropped");
}

static void draw_latency(const scene_t *scene, size_t index, pen_t pen) {
    bool is_recent = false;
    latency_t latency = watch_latency(scene->watch, index, &is_recent);
    if (!latency_count(&latency)) {
        pen_write(&pen, TONE_PLAIN, "none measured yet");
        return;
    }
    pen_printf(&pen, TONE_PLAIN, "p50 %s, p99 %s, max %s", elapsed_label(latency_quantile(&latency, 0.5)).text,
               elapsed_label(latency_quantile(&latency, 0.99)).text, elapsed_label(latency.max).text);
    if (is_recent)
        pen_printf(&pen, TONE_PLAIN, "; worst ever %s", elapsed_label(scene->now->nodes[index].latency.max).text);
    else
        pen_write(&pen, TONE_PLAIN, " since the start");
}

static void draw_time(const stats_node_t *node, pen_t pen) {
    int64_t watermark = node->vitals[VITAL_WATERMARK];
    bool is_known = watermark != TIME_MIN && watermark != TIME_NEVER;
    if (is_known)
        pen_printf(&pen, TONE_PLAIN, "%s behind", elapsed_label(node->watermark_lag).text);
    else
        pen_write(&pen, TONE_PLAIN, "no watermark");
    pen_write(&pen, TONE_PLAIN, node->has_ended ? ", ended" : node->is_idle ? ", idle" : "");
    if (*node->held_by)
        pen_printf(&pen, TONE_PLAIN, ", held by %s", node->held_by);
    if (strcmp(node->held_by, node->held_by_source) != 0)
        pen_printf(&pen, TONE_PLAIN, " from %s", node->held_by_source);
    if (!is_known)
        return;
    buffer_t stamp = {0};
    timestamp_write_rfc3339(watermark - watermark % SECOND, &stamp);
    pen_printf(&pen, TONE_PLAIN, "; watermark %s", buffer_string(&stamp));
    buffer_free(&stamp);
}

static void draw_intake(const scene_t *scene, size_t index, pen_t pen) {
    const int64_t *vitals = scene->now->nodes[index].vitals;
    pen_write(&pen, TONE_BAD, vitals[VITAL_DISCONNECTED] ? "disconnected, " : "");
    if (vitals[VITAL_BYTES_READ] || vitals[VITAL_BYTES_LEFT])
        pen_printf(&pen, TONE_PLAIN, "%s unread, %s read, %s/s, ", size_label(vitals[VITAL_BYTES_LEFT]).text,
                   size_label(vitals[VITAL_BYTES_READ]).text,
                   size_label((int64_t)scene_rate(scene, index, VITAL_BYTES_READ)).text);
    if (vitals[VITAL_LAST_ROW_AT] == TIME_MIN)
        pen_write(&pen, TONE_PLAIN, "no row yet");
    else
        pen_printf(&pen, TONE_PLAIN, "last row %s ago",
                   elapsed_label(time_max(0, time_add(scene->now->taken_at, -vitals[VITAL_LAST_ROW_AT]))).text);
}

static void draw_queue(const stats_node_t *node, pen_t pen) {
    pen_write(&pen, TONE_BAD, node->vitals[VITAL_DISCONNECTED] ? "disconnected, " : "");
    pen_write(&pen, TONE_BAD, node->is_congested ? "full, " : "");
    pen_printf(&pen, TONE_PLAIN, "%s waiting in %s", count_label(node->vitals[VITAL_QUEUED]).text,
               size_label(node->vitals[VITAL_QUEUED_BYTES]).text);
    if (node->congested > 0)
        pen_printf(&pen, TONE_PLAIN, "; it has pushed back for %s", elapsed_label(node->congested).text);
}

static void draw_state(const stats_node_t *node, pen_t pen) {
    const int64_t *vitals = node->vitals;
    if (strcmp(node->kind, "alert") == 0) {
        pen_printf(&pen, vitals[VITAL_FIRING] ? TONE_WARNING : TONE_PLAIN, "%s firing",
                   count_label(vitals[VITAL_FIRING]).text);
        if (vitals[VITAL_MUTED])
            pen_printf(&pen, TONE_WARNING, ", %s muted", count_label(vitals[VITAL_MUTED]).text);
        pen_printf(&pen, TONE_PLAIN, ", %s raised in this run; ", count_label(vitals[VITAL_RAISED]).text);
    }
    pen_printf(&pen, TONE_PLAIN, "%s %s", count_label(vitals[VITAL_STATE_KEYS]).text,
               vitals[VITAL_STATE_KEYS] == 1 ? "key" : "keys");
    if (node->state_bytes)
        pen_printf(&pen, TONE_PLAIN, ", %s or more", size_label(node->state_bytes).text);
}

void details_of_node(const scene_t *scene, size_t index, area_t area) {
    const stats_node_t *node = &scene->now->nodes[index];
    pen_t title = pen_next(&area);
    pen_rule(&title, node->name,
             arena_printf(scene->arena, ": %s%s%s", node->kind, listed(scene, " from ", node->inputs),
                          listed(scene, "; on ", node->actors)));
    draw_rows(node, begin_topic(&area, "rows"));
    draw_latency(scene, index, begin_topic(&area, "latency"));
    draw_time(node, begin_topic(&area, "time"));
    if (strcmp(node->kind, "source") == 0)
        draw_intake(scene, index, begin_topic(&area, "input"));
    else if (strcmp(node->kind, "sink") == 0)
        draw_queue(node, begin_topic(&area, "queue"));
    else
        draw_state(node, begin_topic(&area, "state"));
}

static void draw_operators(const scene_t *scene, size_t index, area_t area) {
    strings_t names = scene->now->actors[index].operators;
    pen_t pen = begin_topic(&area, "out/s");
    int margin = pen.column;
    for (size_t i = 0; i < names.count; i++) {
        const char *entry = arena_printf(scene->arena, "%s %s%s", names.items[i],
                                         figure_amount(stats_operator_rate(scene->now, scene->before, index, i)).text,
                                         i + 1 < names.count ? ", " : "");
        if (pen.column > margin && pen.column + pen_measure(text_of(entry)) >= pen.end && area.height > 0)
            pen = begin_topic(&area, "");
        pen_write(&pen, TONE_PLAIN, entry);
    }
}

void details_of_actor(const scene_t *scene, size_t index, area_t area) {
    const stats_actor_t *actor = &scene->now->actors[index];
    pen_t pen = pen_next(&area);
    pen_rule(
        &pen, actor->name,
        arena_printf(scene->arena, ": %s%s", stats_role_name(actor->role), listed(scene, "; feeds ", actor->feeds)));
    pen = begin_topic(&area, "in all");
    pen_printf(&pen, TONE_PLAIN, "busy %s, blocked %s, stalled %s", elapsed_label(actor->busy).text,
               elapsed_label(actor->blocked).text, elapsed_label(actor->stalled).text);
    if (actor->pipe_limit) {
        pen = begin_topic(&area, "pipe");
        pen_printf(&pen, TONE_PLAIN, "%s queued; %s is full", size_label(actor->pipe_bytes).text,
                   size_label(actor->pipe_limit).text);
    }
    if (actor->operators.count)
        draw_operators(scene, index, area);
}
