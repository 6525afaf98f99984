#include "actors/diagram.h"

#include "actors/describe.h"
#include "actors/routing.h"
#include "runtime/text/utf8.h"

// What goes before and after a quoted label.
typedef struct {
    const char *before;
    const char *after;
} around_t;

// Identifiers are made of numbers, so users' text appears only in quoted labels.
struct diagram_syntax {
    around_t graph;
    const char *actor_prefix;
    around_t actor;
    const char *actor_end;
    around_t node;
    const char *line_break;
    const char *special; // The characters that are written as numbered entities.
    around_t entity;
    void (*edge)(buffer_t *out, const char *from, const char *to, const char *label, bool rejects);
};

static void dot_edge(buffer_t *out, const char *from, const char *to, const char *label, bool rejects) {
    buffer_printf(out, "  %s -> %s [style=%s", from, to, rejects ? "dotted" : *label ? "bold" : "solid");
    if (*label)
        buffer_printf(out, ", label=\"%s\"", label);
    buffer_append_string(out, "];\n");
}

static void mermaid_edge(buffer_t *out, const char *from, const char *to, const char *label, bool rejects) {
    buffer_printf(out, "  %s %s", from, rejects ? "-.->" : *label ? "==>" : "-->");
    if (*label)
        buffer_printf(out, "|\"%s\"|", label);
    buffer_printf(out, " %s\n", to);
}

const diagram_syntax_t diagram_dot = {
    .graph = {"digraph tocsin {\n  rankdir=LR;\n  node [shape=box];\n", "}\n"},
    .actor_prefix = "cluster_",
    .actor = {" {\n    label=\"", "\";\n"},
    .actor_end = "  }\n",
    .node = {" [label=\"", "\"];\n"},
    .line_break = "\\n",
    .special = "\"&",
    .entity = {"&#", ";"},
    .edge = dot_edge,
};

const diagram_syntax_t diagram_mermaid = {
    .graph = {"flowchart LR\n", ""},
    .actor_prefix = "actor",
    .actor = {" [\"", "\"]\n"},
    .actor_end = "  end\n",
    .node = {"[\"", "\"]\n"},
    .line_break = "<br/>",
    .special = "\"#$%&*<>\\`|",
    .entity = {"#", ";"},
    .edge = mermaid_edge,
};

typedef struct {
    const layout_t *layout;
    const diagram_syntax_t *syntax;
    arena_t arena;
    buffer_t *out;
} diagram_t;

static void escape(const diagram_syntax_t *syntax, const char *string, buffer_t *out) {
    buffer_t printable = {0};
    utf8_write_printable(text_of(string), &printable);
    for (const char *at = buffer_string(&printable); *at; at++) {
        if (strchr(syntax->special, *at))
            buffer_printf(out, "%s%d%s", syntax->entity.before, *at, syntax->entity.after);
        else if (*at == '\\') // Graphviz reads entities first, so one would not hide a backslash.
            buffer_append_string(out, "\\\\");
        else
            buffer_append_char(out, *at);
    }
    buffer_free(&printable);
}

static const char *identify(diagram_t *self, const plan_node_t *node, size_t lane) {
    return arena_printf(&self->arena, "n%zu_%zu", node->index, lane);
}

static void write_line(diagram_t *self, const char *prefix, const char *line) {
    if (line) {
        buffer_printf(self->out, "%s%s", self->syntax->line_break, prefix);
        escape(self->syntax, line, self->out);
    }
}

static void write_actor(diagram_t *self, size_t index) {
    const diagram_syntax_t *syntax = self->syntax;
    const layout_task_t *task = &self->layout->tasks[index];
    buffer_printf(self->out, "  subgraph %s%zu%sactor ", syntax->actor_prefix, index, syntax->actor.before);
    escape(syntax, task->name, self->out);
    buffer_append_string(self->out, syntax->actor.after);
    for (size_t i = 0; i < task->member_count; i++) {
        const plan_node_t *node = task->members[i].node;
        buffer_printf(self->out, "    %s%s", identify(self, node, task->members[i].lane.index), syntax->node.before);
        escape(syntax, arena_printf(&self->arena, "%s (%s)", node->name, node->op->name), self->out);
        write_line(self, "", node->detail);
        write_line(self, "state: ", node->bound);
        buffer_append_string(self->out, syntax->node.after);
    }
    buffer_append_string(self->out, syntax->actor_end);
}

static void write_edges(diagram_t *self, const plan_node_t *node, size_t port) {
    const layout_t *layout = self->layout;
    const plan_input_t *input = &node->inputs[port];
    buffer_t words = {0};
    buffer_t label = {0};
    if (!layout_is_fused(layout, node, port))
        describe_input(layout, node, port, &words);
    escape(self->syntax, buffer_string(&words), &label);
    bool keeps_lane = routing_kind(layout, node, port) == ROUTE_FORWARD;
    for (size_t from = 0; from < layout->placements[input->from->index].count; from++)
        for (size_t to = 0; to < layout->placements[node->index].count; to++)
            if (!keeps_lane || from == to)
                self->syntax->edge(self->out, identify(self, input->from, from), identify(self, node, to),
                                   buffer_string(&label), input->rejects);
    buffer_free(&words);
    buffer_free(&label);
}

void diagram_write(const layout_t *layout, const diagram_syntax_t *syntax, buffer_t *out) {
    diagram_t self = {.layout = layout, .syntax = syntax, .out = out};
    buffer_append_string(out, syntax->graph.before);
    for (size_t i = 0; i < layout->task_count; i++)
        write_actor(&self, i);
    for (size_t i = 0; i < layout->plan->node_count; i++)
        for (size_t port = 0; port < layout->plan->nodes[i]->input_count; port++)
            write_edges(&self, layout->plan->nodes[i], port);
    for (size_t i = 0; i < layout->plan->node_count; i++) {
        const plan_node_t *node = layout->plan->nodes[i];
        if (node->sender)
            syntax->edge(out, identify(&self, node->sender, 0), identify(&self, node, 0), "Kafka", false);
    }
    buffer_append_string(out, syntax->graph.after);
    arena_free(&self.arena);
}
