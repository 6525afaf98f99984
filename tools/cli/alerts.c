#include "tools/cli/command.h"

static int run(const arguments_t *arguments) {
    return command_fail(STATUS_USAGE, "%s is not supported yet", arguments->command->name);
}

const command_t alerts_command = {.name = "alerts",
                                  .operands = "JOB",
                                  .max_operands = 9,
                                  .summary = "Not supported yet",
                                  .details = "",
                                  .flags = (const flag_t[]){{0}},
                                  .run = run};
