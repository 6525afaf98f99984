#include "tools/cli/view_command.h"

static int run(const arguments_t *arguments) {
    view_request_t request;
    if (!view_read_arguments(arguments, &request))
        return STATUS_USAGE;
    tocsin_error_t err;
    client_t *client = client_open(arguments->operands.items[0], &err);
    return client ? view_follow(&client, "tap", &request, true) : command_fail_with(&err);
}

const command_t tap_command = {
    .name = "tap",
    .operands = "JOB NODE",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Show a node's rows as they pass",
    .details = "JOB is a running job's name or pid. NODE is any node, _dead_letters or _health; for a sink it shows\n"
               "the rows that go in. Piped output is JSON lines. The job never waits for a tap: rows that are not\n"
               "read in time are missed, and counted on standard error.",
    .flags = view_flags,
    .run = run,
};
