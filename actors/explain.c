#include "actors/explain.h"

#include "actors/describe.h"
#include "actors/diagram.h"
#include "actors/hands.h"
#include "actors/pinning.h"
#include "actors/routing.h"
#include "actors/supervisor.h"
#include "runtime/text/render.h"
#include "runtime/text/units.h"
#include "runtime/text/utf8.h"

static const char *const route_kinds[] = {
    [ROUTE_FORWARD] = "forward", [ROUTE_HASH] = "hash", [ROUTE_GATHER] = "gather"};

// Text

static void put_line(buffer_t *out, const char *indent, buffer_t *line) {
    buffer_append_string(out, indent);
    utf8_write_printable(buffer_text(line), out);
    buffer_append_char(out, '\n');
    line->size = 0;
}

static void text_operator(const layout_t *layout, const plan_node_t *node, buffer_t *line, buffer_t *out) {
    size_t instances = layout->placements[node->index].count;
    buffer_printf(line, "%s (%s)", node->name, node->op->name);
    if (instances > 1)
        buffer_printf(line, ", %zu instances", instances);
    put_line(out, "  ", line);
    if (node->detail) {
        buffer_append_string(line, node->detail);
        put_line(out, "    ", line);
    }
    for (size_t port = 0; port < node->input_count; port++) {
        buffer_printf(line, "from: %s, ", node->inputs[port].from->name);
        describe_input(layout, node, port, line);
        put_line(out, "    ", line);
    }
    if (node->bound) {
        buffer_append_string(line, node->bound);
        put_line(out, "    state: ", line);
    }
}

static void text_actors(const layout_t *layout, buffer_t *line, buffer_t *out) {
    buffer_append_string(out, "\nActors\n");
    for (size_t i = 0; i < layout->task_count; i++) {
        const layout_task_t *task = &layout->tasks[i];
        buffer_append_string(line, task->name);
        if (layout->plan->cpu_count)
            buffer_printf(line, ", on CPU %d", pinning_cpu(layout->plan, i));
        buffer_append_char(line, ':');
        for (size_t m = 0; m < task->member_count; m++)
            buffer_printf(line, "%s %s", m ? "," : "", task->members[m].node->name);
        put_line(out, "  ", line);
    }
    for (size_t i = 0; i < hands_needed(layout->plan); i++)
        buffer_printf(out, "  %s\n", hands_name(i).text);
    buffer_append_string(out, "  " SUPERVISOR_NAME "\n  " WRITER_NAME "\n");
}

static void text_pipes(const layout_t *layout, buffer_t *line, buffer_t *out) {
    if (layout->pipe_count)
        buffer_printf(out, "\nPipes, of %s each\n", size_label(WIRE_FULL).text);
    for (size_t i = 0; i < layout->pipe_count; i++) {
        const layout_pipe_t *pipe = &layout->pipes[i];
        buffer_printf(line, "%s -> %s", layout->tasks[pipe->from].name, layout->tasks[pipe->to].name);
        put_line(out, "  ", line);
        for (size_t c = 0; c < pipe->channel_count; c++) {
            const route_t *route = &layout->routes[pipe->channels[c].route];
            buffer_printf(line, "%s%s (", route->rejects ? "dead letters of " : "", route->from->name);
            size_t listed = 0;
            for (size_t column = 0; column < route->schema->field_count; column++)
                if (route->sent[column])
                    buffer_printf(line, "%s%s", listed++ ? ", " : "", route->schema->fields[column].name);
            buffer_append_char(line, ')');
            put_line(out, "    ", line);
        }
    }
}

static void text_topics(const plan_t *plan, buffer_t *line, buffer_t *out) {
    if (plan->topic_count)
        buffer_append_string(out, "\nTopics\n");
    for (size_t i = 0; i < plan->topic_count; i++) {
        buffer_printf(line, "%s (%s)", plan->topics[i].name, plan->topics[i].kind);
        put_line(out, "  ", line);
        buffer_append_string(line, plan->topics[i].detail);
        put_line(out, "    ", line);
    }
}

static void write_text(const layout_t *layout, buffer_t *out) {
    const plan_t *plan = layout->plan;
    buffer_t line = {0};
    buffer_printf(&line, "%s: parallelism %zu, %s, ", plan->name, plan->parallelism,
                  plan->chain ? "chained" : "not chained");
    if (plan->spin)
        buffer_printf(&line, "spins for %s, ", duration_label(plan->spin).text);
    if (plan->cluster)
        buffer_printf(&line, "checkpoints every %s in Kafka. A member runs all this for each partition that it has",
                      duration_label(plan->checkpoint_interval).text);
    else if (plan->checkpoint_dir)
        buffer_printf(&line, "checkpoints every %s in %s", duration_label(plan->checkpoint_interval).text,
                      plan->checkpoint_dir);
    else
        buffer_append_string(&line, "no checkpoints");
    put_line(out, "Job ", &line);
    text_topics(plan, &line, out);
    buffer_append_string(out, "\nOperators\n");
    for (size_t i = 0; i < plan->node_count; i++)
        text_operator(layout, plan->nodes[i], &line, out);
    text_actors(layout, &line, out);
    text_pipes(layout, &line, out);
    buffer_free(&line);
}

// JSON

// `before` is JSON already.
static void json_string(buffer_t *out, const char *before, const char *string) {
    buffer_append_string(out, before);
    if (string)
        render_json_string(text_of(string), out);
    else
        buffer_append_string(out, "null");
}

static void json_input(const layout_t *layout, const plan_node_t *node, size_t port, buffer_t *out) {
    const plan_input_t *input = &node->inputs[port];
    json_string(out, port ? ",{\"from\":" : "{\"from\":", input->from->name);
    json_string(out, ",\"exchange\":",
                layout_is_fused(layout, node, port) ? NULL : route_kinds[routing_kind(layout, node, port)]);
    buffer_printf(out, ",\"dead_letters\":%s,\"keys\":[", input->rejects ? "true" : "false");
    for (size_t i = 0; i < input->keys.count; i++)
        json_string(out, i ? "," : "", plan_input_schema(input)->fields[input->keys.indexes[i]].name);
    buffer_append_string(out, "]}");
}

static void json_operator(const layout_t *layout, const plan_node_t *node, buffer_t *out) {
    json_string(out, node->index ? ",{\"name\":" : "{\"name\":", node->name);
    json_string(out, ",\"node\":", node->owner);
    json_string(out, ",\"type\":", node->op->name);
    json_string(out, ",\"detail\":", node->detail);
    json_string(out, ",\"bound\":", node->bound);
    buffer_printf(out, ",\"instances\":%zu,\"inputs\":[", layout->placements[node->index].count);
    for (size_t port = 0; port < node->input_count; port++)
        json_input(layout, node, port, out);
    buffer_append_string(out, "]}");
}

static void json_actor(const layout_task_t *task, int cpu, const char *after, buffer_t *out) {
    json_string(out, "{\"name\":", task->name);
    if (cpu != NOT_PINNED)
        buffer_printf(out, ",\"cpu\":%d", cpu);
    buffer_append_string(out, ",\"operators\":[");
    for (size_t i = 0; i < task->member_count; i++)
        json_string(out, i ? "," : "", task->members[i].node->name);
    buffer_printf(out, "]}%s", after);
}

static void json_pipe(const layout_t *layout, size_t index, buffer_t *out) {
    const layout_pipe_t *pipe = &layout->pipes[index];
    json_string(out, index ? ",{\"from\":" : "{\"from\":", layout->tasks[pipe->from].name);
    json_string(out, ",\"to\":", layout->tasks[pipe->to].name);
    buffer_append_string(out, ",\"carries\":[");
    for (size_t i = 0; i < pipe->channel_count; i++)
        json_string(out, i ? "," : "", layout->routes[pipe->channels[i].route].from->name);
    buffer_append_string(out, "]}");
}

static void write_json(const layout_t *layout, buffer_t *out) {
    const plan_t *plan = layout->plan;
    json_string(out, "{\"job\":", plan->name);
    json_string(out, ",\"checkpoint_dir\":", plan->checkpoint_dir);
    if (plan->spin)
        json_string(out, ",\"spin\":", duration_label(plan->spin).text);
    buffer_printf(out, ",\"parallelism\":%zu,\"chain\":%s,\"operators\":[", plan->parallelism,
                  plan->chain ? "true" : "false");
    for (size_t i = 0; i < plan->node_count; i++)
        json_operator(layout, plan->nodes[i], out);
    buffer_append_string(out, "],\"actors\":[");
    for (size_t i = 0; i < layout->task_count; i++)
        json_actor(&layout->tasks[i], pinning_cpu(plan, i), ",", out);
    for (size_t i = 0; i < hands_needed(plan); i++) {
        hand_name_t name = hands_name(i);
        json_actor(&(layout_task_t){.name = name.text}, NOT_PINNED, ",", out);
    }
    json_actor(&(layout_task_t){.name = SUPERVISOR_NAME}, NOT_PINNED, ",", out);
    json_actor(&(layout_task_t){.name = WRITER_NAME}, NOT_PINNED, "],\"pipes\":[", out);
    for (size_t i = 0; i < layout->pipe_count; i++)
        json_pipe(layout, i, out);
    if (plan->topic_count)
        buffer_append_string(out, "],\"topics\":[");
    for (size_t i = 0; i < plan->topic_count; i++) {
        json_string(out, i ? ",{\"name\":" : "{\"name\":", plan->topics[i].name);
        json_string(out, ",\"kind\":", plan->topics[i].kind);
        json_string(out, ",\"detail\":", plan->topics[i].detail);
        buffer_append_char(out, '}');
    }
    buffer_append_string(out, "]}\n");
}

void explain_write(const plan_t *plan, explain_format_t format, buffer_t *out) {
    layout_t *layout = layout_new(plan);
    if (format == EXPLAIN_TEXT)
        write_text(layout, out);
    else if (format == EXPLAIN_JSON)
        write_json(layout, out);
    else
        diagram_write(layout, format == EXPLAIN_DOT ? &diagram_dot : &diagram_mermaid, out);
    layout_destroy(&layout);
}
