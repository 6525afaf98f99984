#include "tools/cli/asking.h"
#include "tools/lib/served/shortlist.h"

#include <stdlib.h>

enum { LINES = 100, OBJECTS = 1000 };

static int run(const arguments_t *arguments) {
    const char *given = arguments_value(arguments, "limit");
    long long limit = arguments_value(arguments, "json") ? OBJECTS : LINES;
    char *end = NULL;
    if (given && ((limit = strtoll(given, &end, 10)) < 0 || limit > SHORTLIST_MAX || end == given || *end))
        return command_fail(STATUS_USAGE, "--limit takes a number from 0 to %d, and not '%s'", SHORTLIST_MAX, given);
    buffer_t more = {0};
    pack_integer(&more, limit);
    return asking_run(arguments, &more);
}

static const flag_t flags[] = {
    {.name = "limit", .value = "N", .help = "List at most this many keys: 100 by default, or 1000 with --json."},
    {.name = "json", .help = "Print one JSON object."},
    {0},
};

const command_t alerts_command = {
    .name = "alerts",
    .operands = "JOB [ALERT] [MATCHER...]",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "List what is pending and firing in a running job",
    .details = "Firing keys come first, and the newest first. The counts are of all keys, listed or not.\n"
               "A matcher is label=value, label!=value, label=~pattern or label!~pattern.",
    .flags = flags,
    .run = run};
