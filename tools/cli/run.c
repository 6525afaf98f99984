#include "runtime/log.h"
#include "tools/cli/attend.h"
#include "tools/cli/command.h"
#include "tools/cli/logging.h"
#include "tools/cli/replay.h"
#include "tools/cli/savepoint_start.h"
#include "tools/cli/service.h"
#include "tools/lib/reloader.h"

static void log_plan(const plan_t *plan) {
    for (size_t i = 0; i < plan->node_count; i++) {
        const plan_node_t *node = plan->nodes[i];
        log_write(LOG_LEVEL_DEBUG, node->owner, "operator %s%s%s", node->name, node->detail ? ": " : "",
                  node->detail ? node->detail : "");
    }
    if (plan->checkpoint_dir)
        log_write(LOG_LEVEL_DEBUG, NULL, "%s %s", plan->cluster ? "state is cached in" : "checkpoints go to",
                  plan->checkpoint_dir);
    if (plan->metrics.listen)
        log_write(LOG_LEVEL_DEBUG, NULL, "/metrics and /healthz are on %s", plan->metrics.listen);
}

static int prepare_state(const arguments_t *arguments, tocsin_job_t *job) {
    if (job->topology->plan->cluster && arguments_value(arguments, "available-now"))
        return command_fail(
            STATUS_USAGE,
            "--available-now does not go with [cluster]: a member cannot tell when the others have caught up");
    strings_t reset;
    tocsin_error_t err;
    if (!reloader_find_reset(job->topology, arguments_values(arguments, "reset-state"), arguments->arena, &reset, &err))
        return command_fail_with(&err);
    for (size_t i = 0; i < reset.count; i++)
        tocsin_reset_state(job, reset.items[i]);
    return savepoint_start(arguments_value(arguments, "from-savepoint"), job->topology->plan, reset);
}

static int load_and_run(const arguments_t *arguments) {
    summary_style_t style = log_shows(LOG_LEVEL_INFO) ? SUMMARY_TEXT : SUMMARY_NONE;
    if (arguments_value(arguments, "json"))
        style = SUMMARY_JSON;
    if (arguments_value(arguments, "replay"))
        return replay_run(arguments, style);
    attendance_t attendance = {.program.takes_backlog_only = arguments_value(arguments, "available-now") != NULL};
    int status = attend_load(&attendance, arguments->operands.items[0]);
    if (status != STATUS_OK)
        return status;
    log_plan(attendance.job->topology->plan);
    status = prepare_state(arguments, attendance.job);
    if (status == STATUS_OK)
        status = attend_job(&attendance, style);
    tocsin_destroy(attendance.job);
    return status;
}

static int run(const arguments_t *arguments) {
    int status = logging_begin(arguments);
    service_begin();
    if (status == STATUS_OK)
        status = load_and_run(arguments);
    service_end(status);
    logging_end();
    return status;
}

static const flag_t flags[] = {
    {.name = "available-now", .help = "Take the backlog, checkpoint and stop. Open windows stay open."},
    {.name = "from-savepoint", .value = "PATH", .help = "Replace the stored state with that savepoint's first."},
    {.name = "reset-state", .value = "NODE", .help = "Discard that node's stored state first. May be repeated."},
    {.name = "replay",
     .value = "SOURCE=FILE",
     .help = "Backtest: read history, store and send nothing, print the alerts. May be repeated."},
    {.name = "json", .help = "Print the closing summary as a JSON object."},
    {.name = "log-level",
     .value = "LEVEL",
     .choices = log_level_names,
     .help = "The least that is logged: debug, info (the default), warning or error."},
    {.name = "log-format",
     .value = "FORMAT",
     .choices = logging_formats,
     .help = "text (the default), or json: each line on standard error is an object."},
    {0},
};

const command_t run_command = {
    .name = "run",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Run a topology until its input ends or it is stopped",
    .details = "SIGINT or SIGTERM stops it with a checkpoint, as does a terminal that hangs up; a second aborts.\n"
               "SIGHUP reloads FILE, as 'tocsin reload' does.\n"
               "Logs, progress and the closing summary go to standard error.",
    .flags = flags,
    .foresee = logging_foresee,
    .run = run,
};
