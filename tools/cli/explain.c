#include "actors/explain.h"
#include "tools/cli/command.h"

static int explain(const arguments_t *arguments) {
    int format = arguments_choice(arguments, "format", EXPLAIN_TEXT);
    if (arguments_value(arguments, "json")) {
        if (arguments_value(arguments, "format") && format != EXPLAIN_JSON)
            return command_fail(STATUS_USAGE, "give --json or --format, not both");
        format = EXPLAIN_JSON;
    }
    topology_t *topology = command_load(arguments->operands.items[0], NULL);
    if (!topology)
        return STATUS_USAGE;
    buffer_t out = {0};
    explain_write(topology->plan, (explain_format_t)format, &out);
    topology_destroy(&topology);
    return command_print(&out, STATUS_OK);
}

static const char *const format_names[] = {
    [EXPLAIN_TEXT] = "text", [EXPLAIN_DOT] = "dot", [EXPLAIN_MERMAID] = "mermaid", [EXPLAIN_JSON] = "json", NULL};

static const flag_t flags[] = {
    {.name = "format", .value = "FORMAT", .choices = format_names, .help = "text (the default), dot, mermaid or json."},
    {.name = "json", .help = "The same as --format json."},
    {0},
};

const command_t explain_command = {
    .name = "explain",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show a topology's operators, actors, pipes and state bounds",
    .details = "Nothing is run.",
    .flags = flags,
    .run = explain,
};
