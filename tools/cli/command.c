#include "tools/cli/command.h"

#include "config/findings.h"
#include "runtime/log.h"
#include "runtime/text/utf8.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

bool command_names_file(const char *job) {
    struct stat status;
    const char *extension = strrchr(job, '.');
    return strchr(job, '/') || (extension && strcmp(extension, ".toml") == 0) ||
           (stat(job, &status) == 0 && S_ISREG(status.st_mode));
}

int command_fail(int status, const char *format, ...) {
    buffer_t message = {0}, printable = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    utf8_write_printable(buffer_text(&message), &printable);
    if (log_is_json())
        log_write_json(LOG_LEVEL_ERROR, buffer_text(&message), TEXT(""));
    else
        fprintf(stderr, "error: %s\n", buffer_string(&printable));
    buffer_free(&message);
    buffer_free(&printable);
    return status;
}

int command_fail_with(const tocsin_error_t *err) {
    bool is_usage = err->code == TOCSIN_ERROR_USAGE || err->code == TOCSIN_ERROR_STATE;
    return command_fail(is_usage ? STATUS_USAGE : STATUS_FAILED, "%s", err->message);
}

int command_print(buffer_t *out, int status) {
    text_t text = buffer_text(out);
    // A reader that has seen enough, as `head` has, is no failure.
    if ((fwrite(text.data, 1, text.size, stdout) != text.size || fflush(stdout) != 0) && errno != EPIPE)
        status = command_fail(STATUS_FAILED, "cannot write to standard output: %s", strerror(errno));
    buffer_free(out);
    return status;
}

void command_show_findings(const topology_t *topology) {
    if (!topology->document.error_count && !log_shows(LOG_LEVEL_WARNING))
        return;
    if (log_is_json()) {
        findings_log_json(&topology->document);
        return;
    }
    buffer_t out = {0};
    findings_write(&topology->document, &out);
    fputs(buffer_string(&out), stderr);
    buffer_free(&out);
}

topology_t *command_load(const char *path, const topology_hooks_t *hooks) {
    topology_t *topology = topology_load(path, hooks);
    command_show_findings(topology);
    if (!topology->plan)
        topology_destroy(&topology);
    return topology;
}
