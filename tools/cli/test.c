#include "config/tests/suite.h"
#include "runtime/log.h"
#include "runtime/text/render.h"
#include "runtime/text/utf8.h"
#include "tools/cli/command.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NO_TESTS "has no [[tests]], in it or in a NAME.test.toml beside it"

typedef struct {
    bool as_json;
    const char *filter;
    suite_t **suites;
    size_t suite_count;
    size_t passed, failed;
    buffer_t out;
} session_t;

// A glob gives both a topology and its file of tests, which are one suite.
static bool load_suites(session_t *self, const arguments_t *arguments, const char *folder) {
    buffer_t errors = {0};
    self->suites = ARENA_NEW(arguments->arena, suite_t *, arguments->operands.count);
    for (size_t i = 0; i < arguments->operands.count; i++) {
        const char *path = suite_topology_path(arguments->arena, arguments->operands.items[i]);
        bool is_loaded = false;
        for (size_t j = 0; j < self->suite_count; j++)
            is_loaded |= strcmp(self->suites[j]->topology->document.name, path) == 0;
        if (!is_loaded) {
            self->suites[self->suite_count] = suite_load(path, folder);
            suite_write_errors(self->suites[self->suite_count++], &errors);
        }
    }
    bool ok = errors.size == 0;
    fputs(buffer_string(&errors), stderr);
    buffer_free(&errors);
    return ok;
}

// Names each file that has no tests. False if none has any: that is not a pass.
static bool has_tests(const session_t *self) {
    bool has_any = false;
    for (size_t i = 0; i < self->suite_count; i++)
        has_any |= self->suites[i]->test_count > 0;
    for (size_t i = 0; i < self->suite_count; i++) {
        if (self->suites[i]->test_count)
            continue;
        const char *path = self->suites[i]->topology->document.name;
        if (has_any)
            log_write(LOG_LEVEL_WARNING, NULL, "%s " NO_TESTS, path);
        else
            command_fail(STATUS_USAGE, "%s " NO_TESTS, path);
    }
    return has_any;
}

static void write_json(session_t *self, const char *path, const test_case_t *test, text_t report) {
    buffer_t *out = &self->out;
    buffer_append_string(out, self->passed + self->failed ? ",{\"file\":" : "{\"file\":");
    render_json_string(text_of(path), out);
    buffer_append_string(out, ",\"name\":");
    render_json_string(text_of(test->name), out);
    buffer_printf(out, ",\"passed\":%s,\"failure\":", report.size ? "false" : "true");
    render_json(&type_string, report.size ? value_text(report) : VALUE_NULL, out);
    buffer_append_char(out, '}');
}

static void write_text(session_t *self, const char *path, const test_case_t *test, text_t report) {
    buffer_t *out = &self->out;
    buffer_append_string(out, report.size ? "FAIL  " : "ok    ");
    if (self->suite_count > 1) {
        utf8_write_printable(text_of(path), out);
        buffer_append_string(out, ": ");
    }
    utf8_write_printable(text_of(test->name), out);
    buffer_append_char(out, '\n');
    for (size_t at = 0; at < report.size; at++) {
        buffer_append_string(out, at == 0 || report.data[at - 1] == '\n' ? "      " : "");
        buffer_append_char(out, report.data[at]);
    }
}

static void run_suite(session_t *self, suite_t *suite) {
    for (const test_case_t *test = suite->tests; test < suite->tests + suite->test_count; test++) {
        if (self->filter && !strcasestr(test->name, self->filter))
            continue;
        buffer_t report = {0};
        bool has_passed = suite_run(suite, test, &report);
        (self->as_json ? write_json : write_text)(self, suite->topology->document.name, test, buffer_text(&report));
        self->passed += has_passed;
        self->failed += !has_passed;
        buffer_free(&report);
    }
}

static int run_suites(session_t *self) {
    buffer_append_string(&self->out, self->as_json ? "{\"tests\":[" : "");
    for (size_t i = 0; i < self->suite_count; i++)
        run_suite(self, self->suites[i]);
    if (self->passed + self->failed == 0) {
        buffer_free(&self->out);
        return command_fail(STATUS_USAGE, "no test has '%s' in its name", self->filter);
    }
    if (self->as_json)
        buffer_printf(&self->out, "],\"passed\":%zu,\"failed\":%zu}\n", self->passed, self->failed);
    else
        buffer_printf(&self->out, "%zu passed, %zu failed\n", self->passed, self->failed);
    return command_print(&self->out, self->failed ? STATUS_FAILED : STATUS_OK);
}

static int test(const arguments_t *arguments) {
    const char *temporary = getenv("TMPDIR");
    temporary = temporary && *temporary ? temporary : "/tmp";
    char *folder = arena_printf(arguments->arena, "%s/tocsin-test-XXXXXX", temporary);
    if (!mkdtemp(folder))
        return command_fail(STATUS_FAILED, "cannot make a folder in %s: %s", temporary, strerror(errno));
    // A test passes or fails alike on every machine.
    setenv("TZ", "UTC", true);
    session_t self = {.as_json = arguments_value(arguments, "json"), .filter = arguments_value(arguments, "filter")};
    int status = load_suites(&self, arguments, folder) && has_tests(&self) ? run_suites(&self) : STATUS_USAGE;
    for (size_t i = 0; i < self.suite_count; i++)
        suite_destroy(&self.suites[i]);
    rmdir(folder);
    return status;
}

static const flag_t flags[] = {
    {.name = "filter", .value = "TEXT", .help = "Run only the tests that have this in their name."},
    {.name = "json", .help = "Print the results as one JSON object."},
    {0},
};

const command_t test_command = {
    .name = "test",
    .operands = "FILE...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Run a topology's [[tests]] on a virtual clock",
    .details = "Tests are in the topology, or in NAME.test.toml beside it. No source, sink or checkpoint is opened.\n"
               "Exit status: 0 if all pass, 1 if one fails, 2 for a mistake in the topology or a test.",
    .flags = flags,
    .run = test,
};
