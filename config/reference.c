#include "config/reference.h"

#include "config/keys.h"
#include "operators/aggregates/table.h"
#include "operators/expr/function.h"
#include "operators/registry.h"
#include "runtime/text/render.h"

static const char *const type_words[] = {
    [OPTION_STRING] = "string", [OPTION_SQL] = "SQL",         [OPTION_PATH] = "path",
    [OPTION_BOOL] = "boolean",  [OPTION_INTEGER] = "integer", [OPTION_DURATION] = "duration",
    [OPTION_SIZE] = "size",     [OPTION_CHOICE] = "choice",   [OPTION_STRINGS] = "string or list",
    [OPTION_PAIRS] = "table",
};

// Inside a table's cell, where a bar would end it and, outside code, `<` would open a tag.
static void write_cell(const char *text, buffer_t *out) {
    bool in_code = false;
    for (; text && *text; text++) {
        in_code ^= *text == '`';
        if (*text == '|' || (*text == '<' && !in_code))
            buffer_append_char(out, '\\');
        buffer_append_char(out, *text == '\n' ? ' ' : *text);
    }
}

static void write_member(const char *name, const char *value, buffer_t *out) {
    buffer_printf(out, "%s\"%s\":", out->data[out->size - 1] == '{' ? "" : ",", name);
    if (value)
        render_json_string(text_of(value), out);
    else
        buffer_append_string(out, "null");
}

static void open_object(buffer_t *out) {
    buffer_append_string(out, out->data[out->size - 1] == '[' ? "{" : ",{");
}

static void write_values(const option_t *option, buffer_t *out) {
    if (!option->choices)
        buffer_append_string(out, type_words[option->type]);
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        buffer_printf(out, "%s`%s`", choice == option->choices ? "" : ", ", *choice);
    if (option->min && option->max)
        buffer_printf(out, ", %s to %s", option->min, option->max);
    else if (option->min || option->max)
        buffer_printf(out, ", %s %s", option->min ? "at least" : "at most", option->min ? option->min : option->max);
    buffer_printf(out, "%s%s", option->allows_never ? ", or `never`" : "", option->secret ? ", secret" : "");
}

static void write_option(const option_t *option, buffer_t *out) {
    buffer_printf(out, "| `%s` | ", option->name);
    write_values(option, out);
    if (option->fallback)
        buffer_printf(out, " | `%s` | ", option->fallback);
    else
        buffer_append_string(out, option->required ? " | required | " : " | | ");
    write_cell(option->help, out);
    buffer_append_string(out, " |\n");
}

static void write_group(const key_group_t *group, buffer_t *out) {
    if (group->heading) {
        buffer_printf(out, "\n%s\n\n%s\n", group->heading, group->help);
        if (group->options && group->options->name)
            buffer_append_string(out, "\n| Key | Value | Default | Meaning |\n| --- | --- | --- | --- |\n");
    }
    for (const option_t *option = group->options; option && option->name; option++)
        write_option(option, out);
}

static void write_group_json(const key_group_t *group, buffer_t *out) {
    for (const option_t *option = group->options; option && option->name; option++) {
        open_object(out);
        write_member("section", group->section, out);
        write_member("of", group->title, out);
        write_member("key", option->name, out);
        write_member("type", type_words[option->type], out);
        write_member("default", option->fallback, out);
        write_member("min", option->min, out);
        write_member("max", option->max, out);
        write_member("help", option->help, out);
        buffer_printf(out, ",\"required\":%s,\"secret\":%s,\"choices\":[", option->required ? "true" : "false",
                      option->secret ? "true" : "false");
        for (const char *const *choice = option->choices; choice && *choice; choice++) {
            buffer_append_string(out, choice == option->choices ? "" : ",");
            render_json_string(text_of(*choice), out);
        }
        buffer_append_string(out, "]}");
    }
}

static void write_formats(buffer_t *out) {
    buffer_append_string(out, "\n## Formats\n\n| `format` | Extensions | Meaning |\n| --- | --- | --- |\n");
    for (const format_t *const *format = formats; *format; format++) {
        buffer_printf(out, "| `%s` | %s | ", (*format)->name, (*format)->extensions ? (*format)->extensions : "");
        write_cell((*format)->help, out);
        buffer_append_string(out, " |\n");
    }
}

void reference_write_keys(bool as_json, buffer_t *out) {
    arena_t arena = {0};
    keys_t keys = keys_list(&arena);
    buffer_append_string(out, as_json ? "[" : "# Topology keys\n\nWritten by `tocsin reference`.\n");
    for (size_t i = 0; i < keys.count; i++)
        (as_json ? write_group_json : write_group)(&keys.groups[i], out);
    if (as_json)
        buffer_append_string(out, "]\n");
    else
        write_formats(out);
    arena_free(&arena);
}

// A function or an aggregate.
typedef struct {
    const char *group, *name, *aliases, *signature, *help;
} listed_function_t;

static void write_heading(const char *title, bool as_json, buffer_t *out) {
    if (!as_json)
        buffer_printf(out, "\n## %s\n\n| Function | Also named | Meaning |\n| --- | --- | --- |\n", title);
}

static void write_function(listed_function_t function, buffer_t *out) {
    buffer_append_string(out, "| `");
    write_cell(function.name, out);
    buffer_printf(out, "%s` | ", function.signature);
    write_cell(function.aliases, out);
    buffer_append_string(out, " | ");
    write_cell(function.help, out);
    buffer_append_string(out, " |\n");
}

static void write_function_json(listed_function_t function, buffer_t *out) {
    open_object(out);
    write_member("group", function.group, out);
    write_member("name", function.name, out);
    write_member("aliases", function.aliases, out);
    write_member("signature", function.signature, out);
    write_member("help", function.help, out);
    buffer_append_char(out, '}');
}

void reference_write_functions(bool as_json, buffer_t *out) {
    static const char aggregates[] = "Aggregates";
    void (*write)(listed_function_t, buffer_t *) = as_json ? write_function_json : write_function;
    buffer_append_string(out, as_json ? "["
                                      : "# SQL functions\n\nWritten by `tocsin reference --functions`. A `?` marks an "
                                        "optional parameter, and `...` one that repeats.\n");
    for (const function_group_t *group = function_groups; group->title; group++) {
        write_heading(group->title, as_json, out);
        for (const function_t *one = group->functions; one->name; one++)
            write((listed_function_t){group->title, one->name, one->aliases, one->signature, one->help}, out);
    }
    write_heading(aggregates, as_json, out);
    for (const aggregate_function_t *const *table = aggregate_tables; *table; table++)
        for (const aggregate_function_t *one = *table; one->name; one++)
            write((listed_function_t){aggregates, one->name, one->aliases, one->signature, one->help}, out);
    buffer_append_string(out, as_json ? "]\n" : "");
}
