// The build runs this to fill in the templates that are in this folder.
#include "tools/cli/command.h"
#include "tools/cli/manual/manual.h"

static void write_version(buffer_t *out) {
    buffer_append_string(out, TOCSIN_VERSION);
}

static const struct {
    const char *mark;
    void (*write)(buffer_t *out);
} parts[] = {
    {"@VERSION@", write_version},
    {"@COMMANDS@\n", man_page_write_commands},
    {"# @BASH_TABLES@\n", completion_write_bash},
    {"# @ZSH_TABLES@\n", completion_write_zsh},
    {0},
};

// Returns how much of the template it took.
static size_t write_next(const char *rest, buffer_t *out) {
    for (size_t i = 0; parts[i].mark; i++) {
        if (strncmp(rest, parts[i].mark, strlen(parts[i].mark)) == 0) {
            parts[i].write(out);
            return strlen(parts[i].mark);
        }
    }
    buffer_append_char(out, *rest);
    return 1;
}

static int generate(const arguments_t *arguments) {
    const char *path = arguments->operands.items[0];
    buffer_t template = {0}, out = {0};
    tocsin_error_t err;
    bool ok = document_slurp(path, &template, &err) || tocsin_error_wrap(&err, "cannot read %s", path);
    for (const char *rest = buffer_string(&template); ok && *rest;)
        rest += write_next(rest, &out);
    buffer_free(&template);
    return ok ? command_print(&out, STATUS_OK) : command_fail_with(&err);
}

const command_t generate_command = {
    .name = "_generate",
    .operands = "TEMPLATE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Fill in the template of the man page or of a shell's completion",
    .details = "It is for the build, and may change.",
    .flags = (const flag_t[]){{0}},
    .run = generate,
};
