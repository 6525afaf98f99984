#include "tools/cli/command.h"
#include "tools/cli/manual/manual.h"

// Roff would take some characters as requests, and set others in a form that cannot be pasted into a shell.
static void write_text(text_t text, buffer_t *out) {
    static const char *const escapes[128] = {
        ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['"'] = "\\(dq",
        ['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha",
    };
    if (text.size && text.data[0] == '.')
        buffer_append_string(out, "\\&");
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte < 128 && escapes[byte])
            buffer_append_string(out, escapes[byte]);
        else
            buffer_append_char(out, (char)byte);
    }
}

static void write_between(const char *before, const char *text, const char *after, buffer_t *out) {
    buffer_append_string(out, before);
    write_text(text_of(text), out);
    buffer_append_string(out, after);
}

// An indented line is an example.
static void write_details(const char *details, buffer_t *out) {
    bool in_example = false;
    while (*details) {
        text_t line = {details, strcspn(details, "\n")};
        details += line.size + (details[line.size] == '\n');
        if (!line.size)
            continue;
        if (in_example != (line.data[0] == ' '))
            buffer_append_string(out, in_example ? ".EE\n.PP\n" : ".PP\n.EX\n");
        in_example = line.data[0] == ' ';
        write_text(line, out);
        buffer_append_char(out, '\n');
    }
    buffer_append_string(out, in_example ? ".EE\n" : "");
}

static void write_flag(const flag_t *flag, buffer_t *out) {
    write_between(".TP\n\\fB\\-\\-", flag->name, "\\fR", out);
    if (flag->choices)
        for (const char *const *choice = flag->choices; *choice; choice++)
            write_between(choice == flag->choices ? " " : "|\\:", *choice, "", out);
    else if (flag->value)
        write_between(" \\fI", flag->value, "\\fR", out);
    write_between("\n", flag->help, "\n", out);
}

void man_page_write_commands(buffer_t *out) {
    for (const command_t *const *command = commands; *command; command++) {
        write_between(".SS \"tocsin ", (*command)->name, *(*command)->operands ? " " : "", out);
        write_between("", (*command)->operands, "\"\n", out);
        write_between("", (*command)->summary, ".\n", out);
        write_details((*command)->details, out);
        for (const flag_t *flag = (*command)->flags; flag->name; flag++)
            write_flag(flag, out);
    }
}
