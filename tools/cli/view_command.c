#include "tools/cli/view_command.h"

#include "runtime/memory.h"
#include "runtime/text/utf8.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LOOK_INTERVAL (200 * MILLISECOND)

enum { SORTED_MAX = 256 * 1024 };

const flag_t view_flags[] = {
    {.name = "where", .value = "EXPR", .help = "Show only the rows for which this SQL condition is true."},
    {.name = "limit", .value = "N", .help = "End after this many rows."},
    {.name = "json", .help = "Print JSON lines on a terminal too."},
    {0},
};

static volatile sig_atomic_t is_interrupted;

static view_style_t choose_style(const arguments_t *arguments) {
    if (arguments_value(arguments, "json") || !isatty(STDOUT_FILENO))
        return VIEW_JSON;
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return (no_colour && *no_colour) || (terminal && strcmp(terminal, "dumb") == 0) ? VIEW_READABLE : VIEW_IN_COLOUR;
}

bool view_read_arguments(const arguments_t *arguments, view_request_t *request) {
    *request = (view_request_t){.node = arguments->operands.items[1], .style = choose_style(arguments)};
    strings_t conditions = arguments_values(arguments, "where");
    if (conditions.count > 1)
        return !command_fail(STATUS_USAGE, "--where is given %zu times; join the conditions with AND",
                             conditions.count);
    request->where = arguments_value(arguments, "where");
    const char *limit = arguments_value(arguments, "limit");
    char *end = NULL;
    errno = 0;
    if (limit && ((request->limit = strtoll(limit, &end, 10)) < 1 || *end || errno))
        return !command_fail(STATUS_USAGE, "--limit takes a whole number from 1 up, and not '%s'", limit);
    return true;
}

static void flush(view_printer_t *self) {
    if (fflush(stdout) != 0 && !self->write_errno)
        self->write_errno = errno;
}

static void write_line(view_printer_t *self, text_t line) {
    if (!self->write_errno && (fwrite(line.data, 1, line.size, stdout) != line.size || putchar('\n') == EOF))
        self->write_errno = errno;
}

static int compare_lines(const void *left, const void *right) {
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

static void release_held(view_printer_t *self) {
    const char **lines = memory_zalloc(self->held_count + 1, sizeof *lines);
    const char *next = self->held.data;
    for (size_t i = 0; i < self->held_count; next += strlen(next) + 1)
        lines[i++] = next;
    if (self->held.size <= SORTED_MAX)
        qsort(lines, self->held_count, sizeof *lines, compare_lines);
    for (size_t i = 0; i < self->held_count; i++)
        write_line(self, text_of(lines[i]));
    free(lines);
    buffer_free(&self->held);
    self->held_count = 0;
    self->sorts = false;
}

static bool is_note(text_t item) {
    return item.size && item.data[0] == VIEW_NOTE;
}

void view_print(view_printer_t *self, text_t item) {
    if (is_note(item)) {
        buffer_t printable = {0};
        utf8_write_printable(text_after(item, 1), &printable);
        flush(self);
        fprintf(stderr, "%s\n", buffer_string(&printable));
        buffer_free(&printable);
    } else if (self->sorts) {
        buffer_append_text(&self->held, item);
        buffer_append_char(&self->held, '\0');
        self->held_count++;
        if (self->held.size > SORTED_MAX)
            release_held(self);
    } else {
        write_line(self, item);
    }
}

int view_finish(view_printer_t *self) {
    release_held(self);
    flush(self);
    // A reader that has seen enough, as `head` has, is no failure.
    if (self->write_errno && self->write_errno != EPIPE)
        return command_fail(STATUS_FAILED, "cannot write to standard output: %s", strerror(self->write_errno));
    return STATUS_OK;
}

static void interrupt(int signal) {
    (void)signal;
    is_interrupted = true;
}

// A second signal ends the process, in case it is stuck in a write.
static void catch_interrupts(void) {
    const struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static bool reader_has_gone(void) {
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, 0) > 0 && output.revents & (POLLERR | POLLHUP);
}

typedef struct {
    int64_t told;
    int64_t quiet_until;
} misses_t;

static void tell_misses(misses_t *self, const client_t *client, int64_t now) {
    int64_t missed = client_missed(client);
    if (missed == self->told || now < self->quiet_until)
        return;
    fprintf(stderr, "warning: missed %" PRId64 " rows in all, which came faster than they were read\n", missed);
    *self = (misses_t){missed, time_add(now, SECOND)};
}

static client_status_t print_answer(client_t *client, view_printer_t *printer, int64_t limit, int64_t *rows_p,
                                    tocsin_error_t *err) {
    misses_t misses = {0, TIME_MIN};
    client_status_t status = CLIENT_WAITING;
    while (!is_interrupted && !printer->write_errno && (!limit || *rows_p < limit)) {
        text_t item;
        status = client_next(client, status == CLIENT_ITEM ? 0 : LOOK_INTERVAL, &item, err);
        tell_misses(&misses, client, clock_read(CLOCK_MONOTONIC));
        if (status == CLIENT_ITEM) {
            view_print(printer, item);
            *rows_p += !is_note(item);
        } else if (status == CLIENT_WAITING && !reader_has_gone()) {
            flush(printer);
        } else {
            break;
        }
    }
    tell_misses(&misses, client, TIME_NEVER);
    return status;
}

// A stream goes on with the new plan after a reload. True if it has failed.
static bool follow(client_t *client, const char *name, const view_request_t *request, view_printer_t *printer,
                   bool is_stream, tocsin_error_t *err) {
    buffer_t arguments = {0};
    view_request_pack(request, &arguments);
    bool has_failed = false;
    for (int64_t rows = 0;;) {
        client_send(client, name, buffer_text(&arguments));
        has_failed = print_answer(client, printer, request->limit, &rows, err) == CLIENT_FAILED;
        if (!has_failed || !is_stream || !client_saw_reload(client))
            break;
        flush(printer);
        fputs("warning: the job was reloaded, and rows of that moment may not be shown\n", stderr);
    }
    buffer_free(&arguments);
    return has_failed;
}

int view_follow(client_t **client_p, const char *name, const view_request_t *request, bool is_stream) {
    client_t *client = *client_p;
    if (is_stream)
        catch_interrupts();
    tocsin_error_t err;
    view_printer_t printer = {.sorts = !is_stream};
    bool has_failed = follow(client, name, request, &printer, is_stream, &err);
    int status = view_finish(&printer);
    if (has_failed && is_stream && client_saw_job_end(client))
        fprintf(stderr, "%s\n", err.message);
    else if (has_failed)
        status = command_fail_with(&err);
    client_destroy(client_p);
    return status;
}
