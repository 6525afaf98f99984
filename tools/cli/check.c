#include "config/findings.h"
#include "config/tests/suite.h"
#include "operators/kafka/cluster/spec.h"
#include "runtime/state/stored_preview.h"
#include "runtime/text/render.h"
#include "runtime/text/utf8.h"
#include "tools/cli/savepoint_start.h"

#include <stdio.h>

static const char *const status_names[] = {
    [PREVIEW_EMPTY] = "empty",   [PREVIEW_USABLE] = "usable",         [PREVIEW_REFUSED] = "refused",
    [PREVIEW_IN_USE] = "in_use", [PREVIEW_UNREADABLE] = "unreadable",
};
static const char *const fate_names[] = {
    [FATE_KEPT] = "kept",
    [FATE_NEW] = "new",
    [FATE_DISCARDED] = "discarded",
    [FATE_REFUSED] = "refused",
};

// Here and below, `state` is NULL if there is no checkpoint folder to look at.
static int status_of(const stored_preview_t *state) {
    if (state && state->status == PREVIEW_REFUSED)
        return STATUS_USAGE;
    return state && state->status == PREVIEW_UNREADABLE ? STATUS_FAILED : STATUS_OK;
}

// `lead` is the punctuation and the key before the value.
static void write_member(const char *lead, const char *value, buffer_t *out) {
    buffer_append_string(out, lead);
    if (value)
        render_json_string(text_of(value), out);
    else
        buffer_append_string(out, "null");
}

static void write_state_json(const stored_preview_t *state, buffer_t *out) {
    if (!state) {
        buffer_append_string(out, "null");
        return;
    }
    write_member("{\"status\":", status_names[state->status], out);
    write_member(",\"message\":", state->reason.code == TOCSIN_OK ? NULL : state->reason.message, out);
    buffer_append_string(out, ",\"steps\":[");
    for (size_t i = 0; i < state->verdicts.count; i++) {
        const stored_verdict_t *verdict = &state->verdicts.items[i];
        write_member(i ? ",{\"node\":" : "{\"node\":", verdict->owner, out);
        write_member(",\"step\":", verdict->name, out);
        write_member(",\"fate\":", fate_names[verdict->fate], out);
        write_member(",\"stored\":", verdict->stored, out);
        write_member(",\"planned\":", verdict->planned, out);
        buffer_append_string(out, ",\"notes\":[");
        for (size_t j = 0; j < verdict->notes.count; j++)
            write_member(j ? "," : "", verdict->notes.items[j].text, out);
        buffer_append_string(out, "]}");
    }
    buffer_append_string(out, "]}");
}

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
static void write_json(const topology_t *topology, const suite_t *faulty, const stored_preview_t *state,
                       buffer_t *out) {
    bool ok = topology->plan && !faulty;
    if (ok)
        buffer_printf(out, "{\"ok\":%s,\"job\":\"%s\",\"nodes\":[", status_of(state) == STATUS_OK ? "true" : "false",
                      topology->plan->name);
    else
        buffer_append_string(out, "{\"ok\":false,\"job\":null,\"nodes\":[");
    for (size_t i = 0; ok && i < topology->node_count; i++) {
        buffer_append_string(out, i ? "," : "");
        write_node_json(topology->nodes[i], out);
    }
    buffer_append_string(out, "],\"state\":");
    write_state_json(state, out);
    buffer_append_string(out, ",\"problems\":");
    write_problems_json(topology, faulty, out);
    buffer_append_string(out, "}\n");
}

static void write_verdict(const topology_t *topology, const stored_preview_t *state, buffer_t *out) {
    buffer_printf(out, "%s: %s", topology->plan->name, status_of(state) == STATUS_OK ? "ok" : "not ok");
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
    if (topology->plan->cluster)
        buffer_printf(out, "; state in topic %s%s", topology->plan->cluster->changelog, folder ? ", cached in " : "");
    else
        buffer_append_string(out, folder ? "; checkpoints in " : "; no checkpoints");
    utf8_write_printable(text_of(folder ? folder : ""), out);
    buffer_append_char(out, '\n');
}

static void write_notes(stored_notes_t notes, buffer_t *out) {
    for (size_t i = 0; i < notes.count; i++) {
        buffer_printf(out, "%15s%s", "", notes.items[i].is_warning ? "warning: " : "");
        utf8_write_printable(text_of(notes.items[i].text), out);
        buffer_append_char(out, '\n');
    }
}

static void write_state(const stored_preview_t *state, buffer_t *out) {
    static const char *const summaries[] = {
        [PREVIEW_EMPTY] = "none yet",
        [PREVIEW_USABLE] = "the job would start from it",
        [PREVIEW_REFUSED] = "the job would refuse it",
        [PREVIEW_IN_USE] = "not checked, because ",
        [PREVIEW_UNREADABLE] = "not checked",
    };
    if (state->savepoint.keys && state->verdicts.count) {
        buffer_append_string(out, "savepoint: ");
        savepoint_describe(&state->savepoint, out);
        buffer_append_char(out, '\n');
    }
    buffer_printf(out, "stored state: %s", summaries[state->status]);
    if (state->status == PREVIEW_IN_USE)
        utf8_write_printable(text_of(state->reason.message), out);
    buffer_append_char(out, '\n');
    for (size_t i = 0; i < state->verdicts.count; i++) {
        buffer_printf(out, "  %-10s ", fate_names[state->verdicts.items[i].fate]);
        utf8_write_printable(text_of(state->verdicts.items[i].name), out);
        buffer_append_char(out, '\n');
        write_notes(state->verdicts.items[i].notes, out);
    }
}

static int check(const arguments_t *arguments) {
    topology_t *topology = topology_load(arguments->operands.items[0], NULL);
    suite_t *faulty = topology->plan ? suite_find_faults(topology) : NULL;
    bool is_valid = topology->plan && !faulty;
    stored_preview_t preview;
    stored_preview_t *state = is_valid && topology->plan->checkpoint_dir && !topology->plan->cluster ? &preview : NULL;
    const char *savepoint = arguments_value(arguments, "from-savepoint");
    if (is_valid && savepoint && savepoint_start_check(topology->plan) != STATUS_OK) {
        topology_destroy(&topology);
        return STATUS_USAGE;
    }
    if (state && savepoint)
        stored_preview_savepoint(state, topology->plan, savepoint, arguments->arena);
    else if (state)
        stored_preview(state, topology->plan, arguments->arena);
    int status = is_valid ? status_of(state) : STATUS_USAGE;
    buffer_t out = {0};
    if (arguments_value(arguments, "json")) {
        write_json(topology, faulty, state, &out);
    } else if (faulty) {
        suite_write_errors(faulty, &out);
        fputs(buffer_string(&out), stderr);
        out.size = 0;
    } else {
        command_show_findings(topology);
        if (topology->plan)
            write_verdict(topology, state, &out);
        if (state)
            write_state(state, &out);
        if (state && status != STATUS_OK)
            command_fail(status, "%s", state->reason.message);
    }
    suite_destroy(&faulty);
    topology_destroy(&topology);
    return command_print(&out, status);
}

static const flag_t flags[] = {
    {.name = "from-savepoint", .value = "PATH", .help = "Verify that savepoint, and judge its state instead."},
    {.name = "json", .help = "Print the problems, each node's schema and the stored state's fate as one JSON object."},
    {0},
};

const command_t check_command = {
    .name = "check",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "List what is wrong with a topology and its tests",
    .details = "It uses the loader that 'run' does, and opens no source or sink.\n"
               "It says which stored state would be kept or refused, and alters nothing.",
    .flags = flags,
    .run = check,
};
