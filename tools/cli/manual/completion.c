// Each operand, and each flag's value, is of a kind that the templates know how to complete.
#include "operators/registry.h"
#include "tools/cli/command.h"
#include "tools/cli/manual/manual.h"

extern const command_t tap_command;

// By what help shows for it.
static const char *kind_of(const command_t *command, text_t placeholder) {
    static const char *const kinds[][2] = {
        {"FILE", "topology"},
        {"PATH", "path"},
        {"JOB", "job"},
        {"NODE", "node"},
        {"ALERT", "alert"},
        {"SOURCE=FILE", "replay"},
        {"[PATH=]NAME", "format"},
        {0},
    };
    if (command->takes_stopped_job && text_is(placeholder, "JOB"))
        return "job_or_topology";
    if (command == &tap_command && text_is(placeholder, "NODE"))
        return "stream";
    for (size_t i = 0; kinds[i][0]; i++)
        if (text_is(placeholder, kinds[i][0]))
            return kinds[i][1];
    return "text";
}

typedef struct {
    text_t name;
    bool repeats;
} operand_t;

// Takes the next of "JOB [ALERT] [MATCHER...]". False at the end.
static bool next_operand(const char **rest_p, operand_t *operand) {
    const char *word = *rest_p + strspn(*rest_p, " ");
    bool is_optional = *word == '[';
    text_t name = {word + is_optional, strcspn(word + is_optional, " .]")};
    *operand = (operand_t){name, name.data[name.size] == '.'};
    *rest_p = word + strcspn(word, " ");
    return *word;
}

static void write_choices(const char *const *choices, buffer_t *out) {
    for (const char *const *choice = choices; *choice; choice++)
        buffer_printf(out, "%s%s", choice == choices ? "" : " ", *choice);
}

static void write_formats(buffer_t *out) {
    buffer_append_string(out, "_tocsin_formats() {\n    printf '%s\\n'");
    for (const format_t *const *format = formats; *format; format++)
        buffer_printf(out, " %s", (*format)->name);
    buffer_append_string(out, "\n}\n\n");
}

static void write_bash_flag(const command_t *command, const flag_t *flag, buffer_t *out) {
    buffer_printf(out, " --%s '", flag->name);
    if (flag->choices) {
        buffer_append_string(out, "choice ");
        write_choices(flag->choices, out);
    } else if (flag->value) {
        buffer_append_string(out, kind_of(command, text_of(flag->value)));
    }
    buffer_append_char(out, '\'');
}

static void write_bash_command(const command_t *command, buffer_t *out) {
    buffer_printf(out, "    %s)\n        flags=(", command->name);
    for (const flag_t *flag = command->flags; flag->name; flag++)
        write_bash_flag(command, flag, out);
    write_bash_flag(command, &help_flag, out);
    buffer_append_string(out, " )\n        operands=(");
    operand_t operand, last = {0};
    for (const char *rest = command->operands; next_operand(&rest, &operand); last = operand)
        buffer_printf(out, " %s", kind_of(command, operand.name));
    buffer_printf(out, " ) further=%s\n        ;;\n", last.repeats ? kind_of(command, last.name) : "text");
}

void completion_write_bash(buffer_t *out) {
    write_formats(out);
    buffer_append_string(out, "_tocsin_commands() {\n    printf '%s\\n'");
    for (const command_t *const *command = commands; *command; command++)
        buffer_printf(out, " %s", (*command)->name);
    buffer_append_string(out, "\n}\n\n_tocsin_describe() {\n    case $1 in\n");
    for (const command_t *const *command = commands; *command; command++)
        write_bash_command(*command, out);
    buffer_append_string(out, "    esac\n}\n");
}

// Inside single quotes, as a part of a specification.
static void write_zsh_text(text_t text, buffer_t *out) {
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\'')
            buffer_append_string(out, "'\\'");
        else if (strchr("[]:\\", text.data[i]))
            buffer_append_char(out, '\\');
        buffer_append_char(out, text.data[i]);
    }
}

static void write_zsh_value(const command_t *command, text_t placeholder, const char *const *choices, buffer_t *out) {
    buffer_append_char(out, ':');
    write_zsh_text(placeholder, out);
    if (choices) {
        buffer_append_string(out, ":(");
        write_choices(choices, out);
        buffer_append_char(out, ')');
    } else {
        buffer_printf(out, ":{_tocsin_value %s}", kind_of(command, placeholder));
    }
}

static void write_zsh_flag(const command_t *command, const flag_t *flag, buffer_t *out) {
    buffer_printf(out, flag->value ? "        '*--%s=[" : "        '--%s[", flag->name);
    write_zsh_text(text_of(flag->help), out);
    buffer_append_char(out, ']');
    if (flag->value)
        write_zsh_value(command, text_of(flag->value), flag->choices, out);
    buffer_append_string(out, "'\n");
}

static void write_zsh_command(const command_t *command, buffer_t *out) {
    buffer_printf(out, "    %s) specifications=(\n", command->name);
    for (const flag_t *flag = command->flags; flag->name; flag++)
        write_zsh_flag(command, flag, out);
    write_zsh_flag(command, &help_flag, out);
    operand_t operand;
    for (const char *rest = command->operands; next_operand(&rest, &operand);) {
        buffer_append_string(out, operand.repeats ? "        '*" : "        '");
        write_zsh_value(command, operand.name, NULL, out);
        buffer_append_string(out, "'\n");
    }
    buffer_append_string(out, "    ) ;;\n");
}

void completion_write_zsh(buffer_t *out) {
    write_formats(out);
    buffer_append_string(out, "_tocsin_commands() {\n    local -a summaries=(\n");
    for (const command_t *const *command = commands; *command; command++) {
        buffer_printf(out, "        '%s:", (*command)->name);
        write_zsh_text(text_of((*command)->summary), out);
        buffer_append_string(out, "'\n");
    }
    buffer_append_string(out, "    )\n    _describe command summaries\n}\n\n_tocsin_describe() {\n    case $1 in\n");
    for (const command_t *const *command = commands; *command; command++)
        write_zsh_command(*command, out);
    buffer_append_string(out, "    esac\n}\n");
}
