#include "config/findings.h"
#include "config/tests/suite.h"
#include "runtime/text/render.h"
#include "runtime/text/utf8.h"
#include "tools/cli/command.h"

#include <stdio.h>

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

// The errors of its tests, if they have any, and else its own findings.
static void write_problems_json(const topology_t *topology, const suite_t *faulty, buffer_t *out) {
    bool is_beside_only = faulty && faulty->topology->plan;
    findings_write_json(is_beside_only ? &faulty->beside
                        : faulty       ? &faulty->topology->document
                                       : &topology->document,
                        out);
    if (faulty && !is_beside_only && faulty->beside.error_count) {
        // Two arrays become one.
        size_t joint = --out->size;
        findings_write_json(&faulty->beside, out);
        out->data[joint] = ',';
    }
}

// The names in a valid topology need no escaping.
static void write_json(const topology_t *topology, const suite_t *faulty, buffer_t *out) {
    bool ok = topology->plan && !faulty;
    if (ok)
        buffer_printf(out, "{\"ok\":true,\"job\":\"%s\",\"nodes\":[", topology->plan->name);
    else
        buffer_append_string(out, "{\"ok\":false,\"job\":null,\"nodes\":[");
    for (size_t i = 0; ok && i < topology->node_count; i++) {
        buffer_append_string(out, i ? "," : "");
        write_node_json(topology->nodes[i], out);
    }
    buffer_append_string(out, "],\"problems\":");
    write_problems_json(topology, faulty, out);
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
    suite_t *faulty = topology->plan ? suite_find_faults(topology) : NULL;
    buffer_t out = {0};
    if (arguments_value(arguments, "json")) {
        write_json(topology, faulty, &out);
    } else if (faulty) {
        suite_write_errors(faulty, &out);
        fputs(buffer_string(&out), stderr);
        out.size = 0;
    } else {
        command_show_findings(topology);
        if (topology->plan)
            write_verdict(topology, &out);
    }
    int status = topology->plan && !faulty ? STATUS_OK : STATUS_USAGE;
    suite_destroy(&faulty);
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
    .summary = "List what is wrong with a topology and its tests",
    .details = "It uses the loader that 'run' does, and opens no source, sink or checkpoint.",
    .flags = flags,
    .run = check,
};
