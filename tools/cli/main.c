#include "actors/fabric.h"
#include "runtime/crash_point.h"
#include "runtime/memory.h"
#include "runtime/text/suggest.h"
#include "tools/cli/command.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

extern const command_t init_command, generate_command, names_command, run_command, check_command, test_command,
    explain_command, sql_command, schema_command, reference_command, ls_command, stats_command, top_command,
    tap_command, state_command, alerts_command, why_command, silence_command, pause_command, resume_command,
    checkpoint_command, savepoint_command, reload_command, stop_command;

const command_t *const commands[] = {&init_command,
                                     &run_command,
                                     &check_command,
                                     &test_command,
                                     &explain_command,
                                     &sql_command,
                                     &schema_command,
                                     &ls_command,
                                     &top_command,
                                     &stats_command,
                                     &tap_command,
                                     &state_command,
                                     &alerts_command,
                                     &why_command,
                                     &silence_command,
                                     &pause_command,
                                     &resume_command,
                                     &checkpoint_command,
                                     &savepoint_command,
                                     &reload_command,
                                     &stop_command,
                                     &reference_command,
                                     NULL};

// For the build and for completion, not for people.
static const command_t *const hidden_commands[] = {&generate_command, &names_command, NULL};

static void write_overview(buffer_t *out) {
    enum { WIDTH = 18 };
    buffer_append_string(out, "Tocsin turns streams of records into alerts.\n\n"
                              "Usage: tocsin COMMAND [FLAGS] [ARGUMENTS]\n\nCommands:\n");
    for (const command_t *const *command = commands; *command; command++)
        buffer_printf(out, "  %s %-*s %s\n", (*command)->name, WIDTH - (int)strlen((*command)->name),
                      (*command)->operands, (*command)->summary);
    buffer_append_string(out, "\n'tocsin COMMAND --help' describes one, and 'tocsin --version' prints the version.\n"
                              "Exit status: 0 success, 1 a failure at run time, 2 bad usage, topology or state.\n");
}

static int refuse_command(const char *word) {
    suggestion_t suggestion = {.typed = text_of(word)};
    for (const command_t *const *command = commands; *command; command++)
        suggestion_offer(&suggestion, (*command)->name);
    suggestion_offer(&suggestion, "--help");
    suggestion_offer(&suggestion, "--version");
    if (suggestion.nearest)
        return command_fail(STATUS_USAGE, "unknown command '%s'; did you mean '%s'?", word, suggestion.nearest);
    if (strstr(word, ".toml"))
        return command_fail(STATUS_USAGE, "unknown command '%s'; did you mean 'tocsin run %s'?", word, word);
    return command_fail(STATUS_USAGE, "unknown command '%s'; see 'tocsin --help'", word);
}

static int dispatch(const char *name, char *const *words) {
    for (const command_t *const *command = name[0] == '_' ? hidden_commands : commands; *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return command_invoke(*command, words);
    return refuse_command(name);
}

// A closed standard descriptor would be given to the next file opened, and rows or logs would be written into that.
// One that is open the wrong way round fails as a closed one does.
static void occupy_standard_descriptors(void) {
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
            _exit(STATUS_FAILED);
}

int main(int argc, char **argv) {
    occupy_standard_descriptors();
    memory_configure();
    // A write that fails is reported by whoever made it.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    // A parent may have left it ignored, and the kernel would then discard the exit status of every command.
    signal(SIGCHLD, SIG_DFL);
    fabric_claim_process();
    crash_point_arm();

    buffer_t out = {0};
    if (argc < 2) {
        write_overview(&out);
        fputs(buffer_string(&out), stderr);
        buffer_free(&out);
        return STATUS_USAGE;
    }
    const char *first = argv[1];
    if (strcmp(first, "--version") == 0 || strcmp(first, "-V") == 0 || strcmp(first, "version") == 0) {
        buffer_append_string(&out, "tocsin " TOCSIN_VERSION "\n");
        return command_print(&out, STATUS_OK);
    }
    if (strcmp(first, "--help") != 0 && strcmp(first, "-h") != 0 && strcmp(first, "help") != 0)
        return dispatch(first, argv + 2);
    if (argc > 2 && argv[2][0] != '-')
        return dispatch(argv[2], (char *const[]){"--help", NULL});
    write_overview(&out);
    return command_print(&out, STATUS_OK);
}
