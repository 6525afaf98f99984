#include "config/findings.h"
#include "runtime/text/render.h"
#include "runtime/text/utf8.h"
#include "tools/cli/command.h"

static void write_node_json(const node_t *node, buffer_t *out) {
    buffer_printf(out, "{\"name\":\"%s\",\"kind\":\"%s\",\"schema\":", node->name, node->kind->noun);
    if (node->relation) {
        buffer_t schema = {0};
        schema_write(node->relation->schema, &schema);
        render_json_string(buffer_text(&schema), out);
        buffer_free(&schema);
    } else {
        buffer_append_string(out, "null");
    }
    buffer_append_char(out, '}');
}

// The names in a valid topology need no escaping.
static void write_json(const topology_t *topology, buffer_t *out) {
    if (topology->plan)
        buffer_printf(out, "{\"ok\":true,\"job\":\"%s\",\"nodes\":[", topology->plan->name);
    else
        buffer_append_string(out, "{\"ok\":false,\"job\":null,\"nodes\":[");
    for (size_t i = 0; topology->plan && i < topology->node_count; i++) {
        buffer_append_string(out, i ? "," : "");
        write_node_json(topology->nodes[i], out);
    }
    buffer_append_string(out, "],\"problems\":");
    findings_write_json(&topology->document, out);
    buffer_append_string(out, "}\n");
}

static void write_verdict(const topology_t *topology, buffer_t *out) {
    buffer_printf(out, "%s: ok", topology->plan->name);
    const char *joint = ": ";
    for (const node_kind_t *const *kind = node_kinds; *kind; kind++) {
        size_t count = 0;
        for (size_t i = 0; i < topology->node_count; i++)
            count += topology->nodes[i]->kind == *kind;
        if (count) {
            buffer_printf(out, "%s%zu %s", joint, count, count == 1 ? (*kind)->noun : (*kind)->section);
            joint = ", ";
        }
    }
    const char *folder = topology->plan->checkpoint_dir;
    buffer_append_string(out, folder ? "; checkpoints in " : "; no checkpoints");
    utf8_write_printable(text_of(folder ? folder : ""), out);
    buffer_append_char(out, '\n');
}

static int check(const arguments_t *arguments) {
    topology_t *topology = topology_load(arguments->operands.items[0], NULL);
    buffer_t out = {0};
    if (arguments_value(arguments, "json")) {
        write_json(topology, &out);
    } else {
        command_show_findings(topology);
        if (topology->plan)
            write_verdict(topology, &out);
    }
    int status = topology->plan ? STATUS_OK : STATUS_USAGE;
    topology_destroy(&topology);
    return command_print(&out, status);
}

static const flag_t flags[] = {
    {.name = "json", .help = "Print the problems, and each node's schema, as one JSON object."},
    {0},
};

const command_t check_command = {
    .name = "check",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "List what is wrong with a topology",
    .details = "It uses the loader that 'run' does, and opens no source, sink or checkpoint.",
    .flags = flags,
    .run = check,
};
