// The table of the user's nodes.
#include "tools/cli/top/figures.h"
#include "tools/cli/top/graph.h"
#include "tools/cli/top/scene.h"
#include "tools/cli/wording.h"

typedef enum { KIND, IN_RATE, OUT_RATE, TREND, P50, P99, LONGEST, LAG, KEYS, STATE, LATE, ERRORS, NOTES } column_t;

static const table_column_t columns[NOTES] = {
    [KIND] = {"KIND", 6, 11, 0},     [IN_RATE] = {"IN/S", 5, 2, 0},
    [OUT_RATE] = {"OUT/S", 5, 0, 0}, [TREND] = {"TREND", 8, 4, WATCH_TREND - 8},
    [P50] = {"P50", 6, 8, 0},        [P99] = {"P99", 6, 1, 0},
    [LONGEST] = {"MAX", 6, 9, 0},    [LAG] = {"LAG", 6, 5, 0},
    [KEYS] = {"KEYS", 5, 7, 0},      [STATE] = {"STATE", 8, 10, 0},
    [LATE] = {"LATE", 5, 6, 0},      [ERRORS] = {"ERR", 5, 3, 0},
};

static table_cell_t cell_of(const scene_t *scene, label_t label, tone_t tone) {
    return (table_cell_t){arena_string(scene->arena, text_of(label.text)), tone};
}

static table_cell_t amount_cell(const scene_t *scene, double amount, tone_t tone) {
    return cell_of(scene, figure_amount(amount), amount > 0 ? tone : TONE_FAINT);
}

static table_cell_t loss_cell(const scene_t *scene, size_t node, vital_t vital) {
    return amount_cell(scene, (double)scene->now->nodes[node].vitals[vital],
                       scene_rate(scene, node, vital) > 0 ? TONE_BAD : TONE_WARNING);
}

static table_cell_t latency_cell(const scene_t *scene, size_t node, double share) {
    bool is_recent = false;
    latency_t latency = watch_latency(scene->watch, node, &is_recent);
    return cell_of(scene, figure_duration(latency_count(&latency) ? latency_quantile(&latency, share) : TIME_MIN),
                   is_recent ? TONE_PLAIN : TONE_FAINT);
}

static tone_t tone_of_notes(const stats_node_t *node) {
    if (node->vitals[VITAL_DISCONNECTED] || node->is_congested)
        return TONE_BAD;
    return node->vitals[VITAL_FIRING] || node->vitals[VITAL_DROPPED] ? TONE_WARNING : TONE_PLAIN;
}

static table_cell_t cell(const void *context, size_t index, size_t column, int width) {
    const scene_t *scene = context;
    const stats_node_t *node = &scene->now->nodes[index];
    const trend_t *trend = &scene->watch->trends[index];
    switch ((column_t)column) {
    case KIND:
        return (table_cell_t){node->kind, TONE_FAINT};
    case IN_RATE:
    case OUT_RATE:
        return amount_cell(scene, scene_rate(scene, index, column == IN_RATE ? VITAL_IN : VITAL_OUT), TONE_PLAIN);
    case TREND:
        return (table_cell_t){figure_sparkline(trend->rates, trend->count, width, scene->arena), TONE_ACCENT};
    case P50:
        return latency_cell(scene, index, 0.5);
    case P99:
        return latency_cell(scene, index, 0.99);
    case LONGEST:
        return latency_cell(scene, index, 1);
    case LAG:
        return cell_of(scene, figure_duration(node->watermark_lag), TONE_PLAIN);
    case KEYS:
        return amount_cell(scene, (double)node->vitals[VITAL_STATE_KEYS], TONE_PLAIN);
    case STATE:
        return cell_of(scene, size_label(node->state_bytes), node->state_bytes ? TONE_PLAIN : TONE_FAINT);
    case LATE:
        return loss_cell(scene, index, VITAL_LATE);
    case ERRORS:
        return loss_cell(scene, index, VITAL_ERRORS);
    case NOTES:
        break;
    }
    return (table_cell_t){wording_notes(node, scene->arena), tone_of_notes(node)};
}

static double weight_of(const scene_t *scene, size_t index, sort_t sort) {
    const stats_node_t *node = &scene->now->nodes[index];
    if (sort == SORT_RATE)
        return scene_rate(scene, index, VITAL_OUT);
    if (sort == SORT_LAG)
        return (double)node->watermark_lag;
    if (sort == SORT_STATE)
        return (double)node->vitals[VITAL_STATE_KEYS];
    if (sort == SORT_LOSSES)
        return (double)node->vitals[VITAL_LATE] + (double)node->vitals[VITAL_ERRORS] +
               (double)node->vitals[VITAL_DROPPED];
    bool is_recent = false;
    latency_t latency = watch_latency(scene->watch, index, &is_recent);
    return (double)latency_quantile(&latency, 0.99);
}

static const graph_row_t *arrange(const scene_t *scene, sort_t sort) {
    if (sort == SORT_GRAPH)
        return graph_as_tree(scene->now, scene->arena);
    double *weights = ARENA_NEW(scene->arena, double, scene->now->node_count);
    for (size_t i = 0; i < scene->now->node_count; i++)
        weights[i] = weight_of(scene, i, sort);
    return graph_by_weight(scene->now, weights, scene->arena);
}

table_t nodes_table(const scene_t *scene, sort_t sort) {
    static const char *const titles[SORTS] = {"NODE",        "NODE by OUT/S", "NODE by P99",
                                              "NODE by LAG", "NODE by loss",  "NODE by KEYS"};
    size_t count = scene->now->node_count;
    const graph_row_t *order = arrange(scene, sort);
    table_row_t *rows = ARENA_NEW(scene->arena, table_row_t, count);
    for (size_t i = 0; i < count; i++) {
        const stats_node_t *node = &scene->now->nodes[order[i].node];
        bool has_other_inputs = sort == SORT_GRAPH && node->inputs.count > 1;
        const char *suffix = has_other_inputs ? arena_printf(scene->arena, " +%zu", node->inputs.count - 1) : "";
        rows[i] =
            (table_row_t){node->name, order[i].branch, order[i].node, node == scene->diagnosis.bottleneck_node, suffix};
    }
    return (table_t){titles[sort], "NOTES", columns, NOTES, rows, count, cell, scene};
}
