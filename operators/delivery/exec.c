// Rows as JSON lines to a command, which runs once for each batch.
#include "operators/delivery/child.h"

static void write_lines(const delivery_spec_t *spec, const bundle_t *bundle, buffer_t *body) {
    (void)spec;
    for (size_t i = 0; i < bundle->count; i++) {
        letter_write_json(&bundle->letters[i], body);
        buffer_append_char(body, '\n');
    }
}

static plan_node_t *plan_exec(plan_t *plan, const sink_request_t *request, problems_t *problems) {
    static const recipient_t recipient = {.name = "exec", .open = child_transport_open, .write = write_lines};
    const delivery_keys_t *keys = request->config;
    const char *program = keys->command.items[0];
    bool ok = *program || problems_error(problems, "command", PROBLEM_WHOLE, "'command' names no program");
    if (keys->command.count == 1 && strchr(program, ' '))
        problems_warning(
            problems, "command", PROBLEM_WHOLE,
            "no shell splits 'command', so all of it is the program's name; write [\"program\", \"argument\"]");
    plan_node_t *node = delivery_plan(plan, request, &recipient, keys, problems);
    return ok ? node : NULL;
}

static const option_t options[] = {
    {DELIVERY_KEY(command, OPTION_STRINGS), .required = true, .secret = true,
     .help = "The program and its arguments. No shell reads them."},
    {DELIVERY_KEY(dir, OPTION_PATH), .fallback = ".", .help = "The folder that it runs in."},
    {DELIVERY_KEY(batch, OPTION_INTEGER), .fallback = "100", .min = "1", .max = "1000000",
     .help = "The most rows that one run of the command is given."},
    DELIVERY_STALE_OPTION("never"),
    DELIVERY_PACE_OPTION("0s"),
    DELIVERY_OPTIONS("30s"),
    {0},
};

const sink_type_t exec_sink = {
    .name = "exec",
    .help = "Runs a command with rows as JSON lines on its standard input.",
    .options = options,
    .config_size = sizeof(delivery_keys_t),
    .plan = plan_exec,
};
