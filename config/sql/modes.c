// Output modes. Only the last aggregate on a path runs in the query's mode: an operator that keeps state cannot take
// a row back, so whatever feeds one must give final rows.
#include "config/sql/logical.h"

static const char *const mode_names[] = {
    [OUTPUT_APPEND] = "append", [OUTPUT_UPDATE] = "update", [OUTPUT_COMPLETE] = "complete"};

static const char *describe(const logical_t *node) {
    switch (node->kind) {
    case LOGICAL_GROUP:
        return "another aggregate";
    case LOGICAL_DISTINCT:
        return "DISTINCT";
    case LOGICAL_OVER:
        return "OVER";
    default:
        return "a join of streams";
    }
}

static const char *why_never_final(compiler_t *c, const logical_t *group) {
    const logical_t *input = group->inputs.items[0];
    if (group->window.kind == WINDOW_NONE)
        return "without a window a group's row is never final. Group by window() or session_window() of the event time";
    if (input->times.count)
        return arena_printf(c->arena,
                            "its window never closes, since the watermark follows `%s` and not that time. Use %s%s%s",
                            c->attributes.items[input->times.items[0].id].name,
                            input->times.items[0].as.role == TIME_ROLE_WINDOW ? "window_time(" : "window(",
                            c->attributes.items[input->times.items[0].id].name,
                            input->times.items[0].as.role == TIME_ROLE_WINDOW ? ")" : ", ...)");
    if (input->time_is_arrival)
        return "its window never closes, since the source has no `event_time`. Set that, or use window(_arrival, ...)";
    return "its window never closes, since the event time does not reach it. Select that column unchanged";
}

// `consumer` is the stateful operator that its rows reach, or NULL.
static void assign_group(compiler_t *c, logical_t *group, output_mode_t mode, const logical_t *consumer) {
    group->mode = mode;
    if (mode == OUTPUT_APPEND && !group->window.follows_watermark && !logical_is_batch(c, group)) {
        if (consumer)
            compiler_fail(c, group->offset, "this aggregate feeds %s, which needs final rows, but %s",
                          describe(consumer), why_never_final(c, group));
        compiler_fail(c, group->offset,
                      "this aggregate cannot run in append mode: %s, or set mode = \"update\" or \"complete\"",
                      why_never_final(c, group));
    }
    if (mode == OUTPUT_UPDATE && group->window.kind == WINDOW_SESSION)
        compiler_unsupported(c, group->offset, "session_window() in update mode",
                             "sessions merge, so an earlier row would have no successor. Use append or complete mode");
    if (mode != OUTPUT_APPEND && group->window_is_implied) {
        group->window = (window_spec_t){0};
        group->made.count = 0;
    }
    if (mode == OUTPUT_COMPLETE)
        group->window.follows_watermark = false;
}

static void check_sort(compiler_t *c, const logical_t *sort) {
    if (sort->mode == OUTPUT_COMPLETE || (sort->mode == OUTPUT_APPEND && logical_is_batch(c, sort)))
        return;
    if (sort->order.count)
        compiler_fail(c, sort->offset,
                      "ORDER BY needs all the rows, and a stream has no last one: sort an aggregate with mode = "
                      "\"complete\", or set `ordered = true` for event-time order");
    if (sort->mode == OUTPUT_UPDATE)
        compiler_fail(c, sort->offset, "LIMIT would cut off a group's later updates; set mode = \"complete\"");
}

static void assign(compiler_t *c, logical_t *node, output_mode_t mode, const logical_t *consumer) {
    compiler_spend(c, 1, node->offset);
    if (node->is_static)
        mode = OUTPUT_APPEND;
    if (node->kind == LOGICAL_SCAN) {
        node->mode = node->is_static ? OUTPUT_APPEND : node->relation->mode;
        if (consumer && node->mode != OUTPUT_APPEND)
            compiler_fail(c, node->offset,
                          "`%s` is in %s mode, so it repeats a group's row, and %s would count each repeat. Make it a "
                          "windowed query in append mode, or aggregate its input directly",
                          node->name, mode_names[node->mode], describe(consumer));
        return;
    }
    if (node->kind == LOGICAL_DISTINCT && mode == OUTPUT_COMPLETE)
        node->kind = LOGICAL_GROUP;
    bool keeps_state = node->kind == LOGICAL_GROUP || node->kind == LOGICAL_DISTINCT || node->kind == LOGICAL_OVER ||
                       (node->kind == LOGICAL_JOIN && !node->inputs.items[1]->is_static);
    node->mode = OUTPUT_APPEND;
    for (size_t i = 0; i < node->inputs.count; i++) {
        logical_t *input = node->inputs.items[i];
        assign(c, input, keeps_state ? OUTPUT_APPEND : mode, keeps_state ? node : consumer);
        node->mode = input->mode > node->mode ? input->mode : node->mode;
    }
    if (node->kind == LOGICAL_GROUP)
        assign_group(c, node, mode, consumer);
    else if (node->kind == LOGICAL_SORT)
        check_sort(c, node);
    else if (node->kind == LOGICAL_UNION && node->mode == OUTPUT_COMPLETE)
        compiler_unsupported(c, node->offset, "a UNION of tables in complete mode",
                             "aggregate the union, or set mode = \"update\"");
}

void modes_assign(compiler_t *c, logical_t *root) {
    assign(c, root, (output_mode_t)c->query->mode, NULL);
    if (c->query->mode == OUTPUT_COMPLETE && root->mode != OUTPUT_COMPLETE && !root->is_static)
        compiler_fail(c, strspn(c->query->sql, " \t\r\n"),
                      "complete mode repeats an aggregate's whole table, and this query does not end in one; add "
                      "GROUP BY, or set mode = \"append\"");
}
