#include "runtime/log.h"
#include "runtime/text/units.h"
#include "tools/cli/stats.h"
#include "tools/cli/top/dashboard.h"
#include "tools/cli/top/terminal.h"

#define SHORTEST_INTERVAL (100 * MILLISECOND)
#define LONGEST_INTERVAL MINUTE

static void show_until_quit(dashboard_t *dashboard) {
    bool is_changed = true;
    while (!dashboard->is_quitting && terminal_is_wanted()) {
        is_changed |= watch_poll(&dashboard->watch);
        is_changed |= sampler_poll(&dashboard->sampler, &dashboard->watch);
        if (is_changed)
            dashboard_draw(dashboard);
        is_changed = false;
        terminal_wait(time_min(watch_patience(&dashboard->watch), sampler_patience(&dashboard->sampler)));
        for (keystroke_t key; terminal_read_key(&key); is_changed = true) {
            // Keys act on what the last one left on the screen, however fast they come.
            if (is_changed)
                dashboard_draw(dashboard);
            dashboard_press(dashboard, key);
        }
    }
}

static int show_top(const arguments_t *arguments) {
    const char *given = arguments_value(arguments, "interval");
    int64_t interval = SECOND;
    if (given &&
        (!duration_parse(text_of(given), &interval) || interval < SHORTEST_INTERVAL || interval > LONGEST_INTERVAL))
        return command_fail(STATUS_USAGE, "--interval takes a duration from 100ms to 1m, and not '%s'", given);
    int64_t span = given ? interval : STATS_DEFAULT_SPAN;
    if (arguments_value(arguments, "json"))
        return stats_print(arguments, span);
    const char *obstacle = terminal_obstacle();
    if (obstacle) {
        log_write(LOG_LEVEL_WARNING, NULL, "%s, so this is one snapshot, as from 'tocsin stats'", obstacle);
        return stats_print(arguments, span);
    }
    dashboard_t dashboard = {0};
    tocsin_error_t err;
    bool ok = watch_open(&dashboard.watch, arguments->operands.items[0], interval, &err) && terminal_open(&err);
    if (ok) {
        show_until_quit(&dashboard);
        terminal_close();
    }
    dashboard_free(&dashboard);
    return ok ? STATUS_OK : command_fail_with(&err);
}

static const flag_t flags[] = {
    {.name = "interval", .value = "DURATION", .help = "The time between readings: 1s by default."},
    {.name = "json", .help = "Print one snapshot as JSON, as 'tocsin stats --json' does."},
    {0},
};

const command_t top_command = {
    .name = "top",
    .operands = "JOB",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Watch a running job's nodes and actors, and what holds it back",
    .details = "JOB is a running job's name or pid. The arrow keys select, Enter taps a node, ? explains the screen,\n"
               "and q quits. If the job ends, the view waits for it to start again. Without a terminal it prints one\n"
               "snapshot.",
    .flags = flags,
    .run = show_top,
};
