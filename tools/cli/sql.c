#include "runtime/text/render.h"
#include "tools/cli/attend.h"
#include "tools/cli/command.h"

static int sql(const arguments_t *arguments) {
    buffer_t text = {0};
    const char *schema = arguments_value(arguments, "schema");
    buffer_append_string(&text, "sinks.output = {type = 'stdout', from = 'query'}\nsources.stdin.type = 'stdin'\n"
                                "sources.stdin.schema = ");
    render_json_string(text_of(schema ? schema : ""), &text);
    buffer_append_string(&text, "\nqueries.query.sql = ");
    render_json_string(text_of(arguments->operands.items[0]), &text);
    topology_t *topology = topology_parse("query", buffer_text(&text), &(topology_hooks_t){.is_batch = true});
    command_show_findings(topology);
    int status = topology->plan ? attend_job(topology, &(job_options_t){0}, SUMMARY_NONE) : STATUS_USAGE;
    topology_destroy(&topology);
    buffer_free(&text);
    return status;
}

static const flag_t flags[] = {{.name = "schema", .value = "DDL", .help = "The input's columns."}, {0}};

const command_t sql_command = {
    .name = "sql",
    .operands = "QUERY",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Run one SQL query",
    .details = "FROM stdin reads standard input.",
    .flags = flags,
    .run = sql,
};
