#include "config/reference.h"
#include "config/json_schema.h"
#include "tools/cli/command.h"

static int reference(const arguments_t *arguments) {
    buffer_t out = {0};
    bool as_json = arguments_value(arguments, "json") != NULL;
    bool lists_functions = arguments_value(arguments, "functions") != NULL;
    bool as_schema = arguments_value(arguments, "json-schema") != NULL;
    if (lists_functions && as_schema)
        return command_fail(STATUS_USAGE,
                            "--json-schema describes a topology's keys, so it cannot go with --functions");
    if (as_schema)
        json_schema_write(&out);
    else if (lists_functions)
        reference_write_functions(as_json, &out);
    else
        reference_write_keys(as_json, &out);
    return command_print(&out, STATUS_OK);
}

static const flag_t flags[] = {
    {.name = "functions", .help = "List the SQL functions instead."},
    {.name = "json", .help = "Print a JSON array."},
    {.name = "json-schema", .help = "Print a JSON Schema, with which editors complete and check a topology."},
    {0},
};

const command_t reference_command = {
    .name = "reference",
    .operands = "",
    .summary = "List every key of a topology, as Markdown",
    .details = "The list comes from the tables that the loader checks against.",
    .flags = flags,
    .run = reference,
};
