#include "tools/cli/replay.h"

#include "config/tests/replay.h"
#include "runtime/log.h"
#include "runtime/text/suggest.h"

static int read_files(const arguments_t *arguments, pairs_t *files) {
    strings_t given = arguments_values(arguments, "replay");
    const char **names = ARENA_NEW(arguments->arena, const char *, given.count);
    const char **paths = ARENA_NEW(arguments->arena, const char *, given.count);
    for (size_t i = 0; i < given.count; i++) {
        const char *equals = strchr(given.items[i], '=');
        if (!equals || equals == given.items[i] || !equals[1])
            return command_fail(STATUS_USAGE, "--replay takes SOURCE=FILE, not '%s'", given.items[i]);
        names[i] = arena_string(arguments->arena, (text_t){given.items[i], (size_t)(equals - given.items[i])});
        paths[i] = equals + 1;
        for (size_t j = 0; j < i; j++)
            if (strcasecmp(names[j], names[i]) == 0)
                return command_fail(STATUS_USAGE, "--replay names '%s' twice; give it a folder or a quoted glob",
                                    names[i]);
    }
    *files = (pairs_t){names, paths, given.count};
    return STATUS_OK;
}

static int check_source(const arguments_t *arguments, const topology_t *topology, const char *name) {
    const node_t *node = nodes_find(topology, name);
    if (node && node->kind == &source_kind)
        return STATUS_OK;
    if (node)
        return command_fail(STATUS_USAGE, "--replay: '%s' is %s, not a source", node->name, node->kind->title);
    suggestion_t suggestion = {.typed = text_of(name)};
    for (size_t i = 0; i < topology->node_count; i++)
        if (topology->nodes[i]->kind == &source_kind)
            suggestion_offer(&suggestion, topology->nodes[i]->name);
    const char *nearest = suggestion.nearest;
    return command_fail(STATUS_USAGE, "--replay: there is no source named '%s'%s", name,
                        nearest ? arena_printf(arguments->arena, "; did you mean '%s'?", nearest) : "");
}

static void say_what_differs(const replay_t *replay, const topology_t *topology) {
    for (size_t i = 0; i < topology->node_count; i++) {
        const node_t *node = topology->nodes[i];
        if (node->kind != &source_kind)
            continue;
        if (!replay_find(replay, node->name))
            log_write(LOG_LEVEL_WARNING, node->name, "it is not replayed, so it is empty");
        else if (node->relation->time_is_arrival)
            log_write(LOG_LEVEL_WARNING, node->name,
                      "it has no event_time, so all its history happens now: windows and durations will not be as they "
                      "were");
    }
}

int replay_run(const arguments_t *arguments, summary_style_t style) {
    for (const flag_t *flag = arguments->command->flags; flag->name; flag++)
        if (strcmp(flag->name, "replay") != 0 && strcmp(flag->name, "json") != 0 &&
            strncmp(flag->name, "log-", 4) != 0 && arguments_value(arguments, flag->name))
            return command_fail(STATUS_USAGE, "--%s does not go with --replay, which touches no state", flag->name);
    pairs_t files = {0};
    int status = read_files(arguments, &files);
    if (status != STATUS_OK)
        return status;
    replay_t replay = replay_of(files);
    attendance_t attendance = {.program.hooks = &replay.hooks};
    if ((status = attend_load(&attendance, arguments->operands.items[0])) != STATUS_OK)
        return status;
    topology_t *topology = attendance.job->topology;
    for (size_t i = 0; status == STATUS_OK && i < files.count; i++)
        status = check_source(arguments, topology, files.names[i]);
    if (status == STATUS_OK) {
        say_what_differs(&replay, topology);
        // The port belongs to the live job, which may be running.
        topology->plan->metrics.listen = NULL;
        status = attend_job(&attendance, style);
    }
    tocsin_destroy(attendance.job);
    return status;
}
