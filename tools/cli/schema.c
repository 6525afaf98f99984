#include "operators/sources/connector.h"
#include "tools/cli/command.h"

static void report(problems_t *self, bool is_error, const char *key, size_t offset, const char *message) {
    (void)self, (void)key, (void)offset;
    if (is_error)
        command_fail(STATUS_USAGE, "%s", message);
}

static int schema(const arguments_t *arguments) {
    problems_t problems = {report};
    table_keys_t keys = {.path = arguments->operands.items[0]};
    const source_spec_t *spec = source_define_table(arguments->arena, &keys, &(format_keys_t){0}, &problems);
    if (!spec)
        return STATUS_USAGE;
    buffer_t out = {0};
    for (size_t i = 0; i < spec->schema->field_count; i++)
        buffer_printf(&out, "%s%s %s", i ? ", " : "", spec->schema->fields[i].name,
                      type_name(spec->schema->fields[i].type, arguments->arena));
    buffer_append_char(&out, '\n');
    return command_print(&out, STATUS_OK);
}

static const flag_t flags[] = {{0}};

const command_t schema_command = {
    .name = "schema",
    .operands = "PATH",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Print the inferred schema of a file",
    .details = "It is DDL, as a source's `schema` takes it.",
    .flags = flags,
    .run = schema,
};
