#include "tools/cli/asking.h"

static int run(const arguments_t *arguments) {
    return asking_run(arguments, &(buffer_t){0});
}

const command_t why_command = {
    .name = "why",
    .operands = "JOB ALERT [KEY...]",
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .summary = "Explain why one key of an alert is firing, or is not",
    .details = "KEY is a value for each of the alert's `by` columns: in their order, or as column=value.\n"
               "  tocsin why ssh-guard brute_force 203.0.113.7",
    .flags = (const flag_t[]){{.name = "json", .help = "Print one JSON object."}, {0}},
    .run = run};
