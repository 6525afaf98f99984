#include "runtime/text/render.h"
#include "runtime/text/utf8.h"
#include "tools/cli/sql_stdin.h"

static bool infer_from_stdin(sql_input_t *input, tocsin_error_t *err) {
    sql_stdin_t piped = {.input = input};
    bool ok =
        sql_stdin_hold(&piped, input->sample_limit, err) && sql_input_infer(input, &piped.held, piped.has_ended, err);
    sql_stdin_free(&piped);
    return ok;
}

static bool settle_schema(sql_input_t *input, tocsin_error_t *err) {
    if (input->format->infer || input->format->is_columnar)
        return sql_input_is_stdin(input) ? infer_from_stdin(input, err) : sql_input_infer_files(input, err);
    flag_problems_t problems = sql_input_problems(err);
    const reading_t *reading = reading_new(input->arena, input->format, &input->keys, NULL, &problems.problems);
    input->schema = reading ? reading->schema : NULL;
    return reading != NULL;
}

static void write_json(const sql_input_t *input, const char *ddl, buffer_t *out) {
    buffer_printf(out, "{\"format\":\"%s\",\"partial\":%s,\"schema\":", input->format->name,
                  input->is_partial ? "true" : "false");
    render_json_string(text_of(ddl), out);
    buffer_append_string(out, ",\"columns\":[");
    for (size_t i = 0; i < input->schema->field_count; i++) {
        const field_t *field = &input->schema->fields[i];
        buffer_append_string(out, i ? ",{\"name\":" : "{\"name\":");
        render_json_string(text_of(field->name), out);
        buffer_append_string(out, ",\"type\":");
        render_json_string(text_of(type_name(field->type, input->arena)), out);
        buffer_append_char(out, '}');
    }
    buffer_append_string(out, "]}");
}

static int schema(const arguments_t *arguments) {
    sql_input_t input;
    tocsin_error_t err = {0};
    if (!sql_input_init(&input, arguments, arguments->operands.items[0], &err) || !settle_schema(&input, &err))
        return command_fail(STATUS_USAGE, "%s", err.message);
    if (input.is_partial)
        log_write(LOG_LEVEL_WARNING, NULL, "only the start of %s was read; --sample reads more",
                  sql_input_label(&input));
    const char *ddl = schema_describe(arguments->arena, input.schema);
    buffer_t out = {0};
    if (arguments_value(arguments, "json"))
        write_json(&input, ddl, &out);
    else
        utf8_write_printable(text_of(ddl), &out);
    buffer_append_char(&out, '\n');
    return command_print(&out, STATUS_OK);
}

static const flag_t flags[] = {
    {.name = "json", .help = "Print a JSON object."},
    SQL_INPUT_FLAGS,
    {0},
};

const command_t schema_command = {
    .name = "schema",
    .operands = "PATH",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Print the inferred schema of a file",
    .details = "PATH is a file, a folder, a glob, or - for standard input. The DDL can be a source's `schema`.",
    .flags = flags,
    .run = schema,
};
