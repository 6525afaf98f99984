#include "config/job_keys.h"
#include "config/json_schema.h"
#include "config/tests/suite.h"
#include "runtime/memory.h"
#include "runtime/text/render.h"
#include "runtime/text/utf8.h"
#include "tools/cli/command.h"
#include "tools/cli/starter.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_FILE "tocsin.toml"
// What means nothing to a shell, or to an editor in a `#:schema` line.
#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./"

typedef struct {
    arena_t *arena;
    const char *folder; // Empty, or with a final slash.
    const char *topology;
    const char *job;
    const char **made; // Folders, then files, in order.
    size_t made_count, folder_count;
} project_t;

static bool is_plain(const char *path) {
    return !path[strspn(path, PLAIN)];
}

static bool exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

static bool names_topology(const char *path) {
    struct stat status;
    const char *extension = strrchr(path, '.');
    return extension && strcasecmp(extension, ".toml") == 0 && (stat(path, &status) != 0 || !S_ISDIR(status.st_mode));
}

static void locate(project_t *self, const char *path) {
    if (*path == '-')
        path = arena_printf(self->arena, "./%s", path);
    if (names_topology(path)) {
        const char *slash = strrchr(path, '/');
        self->folder = arena_string(self->arena, (text_t){path, slash ? (size_t)(slash + 1 - path) : 0});
        self->topology = path;
    } else {
        self->folder = path[strlen(path) - 1] == '/' ? path : arena_printf(self->arena, "%s/", path);
        self->topology = arena_printf(self->arena, "%s" DEFAULT_FILE, self->folder);
    }
}

// Jobs are told apart by name, so one whose file has the default name takes its folder's.
static const char *name_job(const project_t *self) {
    char folder[PATH_MAX];
    bool by_folder = strcmp(self->topology + strlen(self->folder), DEFAULT_FILE) == 0 &&
                     realpath(*self->folder ? self->folder : ".", folder) && folder[1];
    return job_name_from_path(self->arena, by_folder ? arena_printf(self->arena, "%s.toml", folder) : self->topology);
}

static void note_made(project_t *self, const char *path) {
    self->made = arena_grow(self->arena, self->made, self->made_count, sizeof path);
    self->made[self->made_count++] = path;
}

static bool make_folders(project_t *self, tocsin_error_t *err) {
    for (size_t end = 1; *self->folder && self->folder[end]; end++) {
        if (self->folder[end] != '/')
            continue;
        const char *part = arena_string(self->arena, (text_t){self->folder, end});
        struct stat status;
        if (stat(part, &status) == 0 && S_ISDIR(status.st_mode))
            continue;
        if (exists(part))
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "'%s' exists and is not a folder", part);
        if (mkdir(part, 0777) != 0)
            return tocsin_error_system(err, "cannot create '%s'", part);
        note_made(self, part);
        self->folder_count++;
    }
    return true;
}

static bool refuse_existing(const char *path, tocsin_error_t *err) {
    return tocsin_error_set(err, TOCSIN_ERROR_USAGE,
                            "'%s' exists already, so nothing was written; choose another name: tocsin init NAME.toml",
                            path);
}

// Frees the contents.
static bool make_file(project_t *self, const char *path, buffer_t *contents, tocsin_error_t *err) {
    FILE *file = fopen(path, "wxe");
    bool ok = file != NULL;
    if (file) {
        note_made(self, path);
        ok = fwrite(contents->data, 1, contents->size, file) == contents->size;
        ok &= fclose(file) == 0;
    }
    if (!ok)
        ok = errno == EEXIST ? refuse_existing(path, err) : tocsin_error_system(err, "cannot write '%s'", path);
    buffer_free(contents);
    return ok;
}

// The schema that was installed with this program, which an upgrade keeps current. NULL if there is none.
static const char *find_installed_schema(arena_t *arena) {
    char program[PATH_MAX], schema[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return NULL;
    *strrchr(program, '/') = '\0';
    bool is_found = realpath(arena_printf(arena, "%s/../share/tocsin/" JSON_SCHEMA_FILE, program), schema);
    return is_found && is_plain(schema) ? arena_string(arena, text_of(schema)) : NULL;
}

// Several topologies in a folder share one copy.
static bool copy_schema(project_t *self, tocsin_error_t *err) {
    const char *path = arena_printf(self->arena, "%s" JSON_SCHEMA_FILE, self->folder);
    if (exists(path))
        return true;
    buffer_t contents = {0};
    json_schema_write(&contents);
    return make_file(self, path, &contents, err);
}

static bool make_files(project_t *self, tocsin_error_t *err) {
    self->job = name_job(self);
    const char *sample = arena_printf(self->arena, "%s.sample.jsonl", self->job);
    const char *schema = find_installed_schema(self->arena);
    buffer_t contents = {0};
    starter_write_topology(schema ? schema : "./" JSON_SCHEMA_FILE, self->job, sample, &contents);
    if (!make_file(self, self->topology, &contents, err))
        return false;
    starter_write_sample(&contents);
    return make_file(self, arena_printf(self->arena, "%s%s", self->folder, sample), &contents, err) &&
           (schema || copy_schema(self, err));
}

static void undo(project_t *self) {
    while (self->made_count)
        remove(self->made[--self->made_count]);
}

// As one word that can be pasted into a shell, with no control character.
static const char *quote(arena_t *arena, const char *path) {
    if (is_plain(path))
        return path;
    buffer_t out = {0};
    utf8_write_printable(text_of(path), &out);
    bool is_printable = strcmp(buffer_string(&out), path) == 0;
    out.size = 0;
    buffer_append_string(&out, is_printable ? "'" : "$'");
    for (; *path; path++) {
        if (!is_printable && !strchr(PLAIN, *path))
            buffer_printf(&out, "\\%03o", (unsigned char)*path);
        else if (*path == '\'')
            buffer_append_string(&out, "'\\''");
        else
            buffer_append_char(&out, *path);
    }
    buffer_append_char(&out, '\'');
    return arena_take_string(arena, &out);
}

static void write_advice(const project_t *self, buffer_t *out) {
    static const char *const steps[][2] = {
        {"check", "find mistakes"}, {"test", "run its test"}, {"run", "raise an alert from the sample"}};
    for (size_t i = self->folder_count; i < self->made_count; i++)
        buffer_printf(out, "Wrote %s\n", quote(self->arena, self->made[i]));
    buffer_append_string(out, "\nNext:\n");
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        buffer_printf(out, "  tocsin %-5s %s   # %s\n", steps[i][0], quote(self->arena, self->topology), steps[i][1]);
    buffer_append_string(out, "\nThen point its source at your own records.\n");
}

static void write_json(const project_t *self, buffer_t *out) {
    buffer_append_string(out, "{\"job\":");
    render_json_string(text_of(self->job), out);
    buffer_append_string(out, ",\"topology\":");
    render_json_string(text_of(self->topology), out);
    for (size_t i = self->folder_count; i < self->made_count; i++) {
        buffer_append_string(out, i == self->folder_count ? ",\"files\":[" : ",");
        render_json_string(text_of(self->made[i]), out);
    }
    buffer_append_string(out, "]}\n");
}

static int init(const arguments_t *arguments) {
    project_t project = {.arena = arguments->arena};
    const char *path = arguments->operands.count ? arguments->operands.items[0] : DEFAULT_FILE;
    if (!*path)
        return command_fail(STATUS_USAGE, "PATH is empty; leave it out to write " DEFAULT_FILE " here");
    locate(&project, path);
    if (suite_topology_path(project.arena, project.topology) != project.topology)
        return command_fail(STATUS_USAGE, "a NAME.test.toml holds only the tests of NAME.toml; choose another name");
    tocsin_error_t err;
    if (!make_folders(&project, &err) || !make_files(&project, &err)) {
        undo(&project);
        return command_fail_with(&err);
    }
    buffer_t out = {0};
    (arguments_value(arguments, "json") ? write_json : write_advice)(&project, &out);
    return command_print(&out, STATUS_OK);
}

const command_t init_command = {
    .name = "init",
    .operands = "[PATH]",
    .max_operands = 1,
    .summary = "Write a starter topology, with a test and sample input",
    .details = "PATH is a file that ends in .toml, or else a folder for " DEFAULT_FILE ": by default the current one.\n"
               "Missing folders are made. If a file is in the way, nothing is written.",
    .flags = (const flag_t[]){{.name = "json", .help = "Print one JSON object."}, {0}},
    .run = init,
};
