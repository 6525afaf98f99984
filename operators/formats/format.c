#include "operators/formats/format.h"

#include "operators/formats/stamp.h"

const char *const format_decimal_names[] = {"auto", "point", "comma", NULL};

const option_t format_options[] = {
    {.name = "timezone",
     .type = OPTION_STRING,
     .offset = offsetof(format_keys_t, timezone),
     .help = "The zone of stamps that name none. The default is UTC, or the machine's zone for syslog."},
    {.name = "time_format",
     .type = OPTION_STRING,
     .offset = offsetof(format_keys_t, time_format),
     .help = "The pattern of stamps, such as \"dd/MM/yyyy HH:mm:ss\". By default the usual spellings are read."},
    {.name = "time_unit",
     .type = OPTION_CHOICE,
     .offset = offsetof(format_keys_t, time_unit),
     .fallback = "auto",
     .choices = stamp_unit_names,
     .help = "The unit of epoch numbers; \"auto\" goes by their magnitude."},
    {.name = "year",
     .type = OPTION_INTEGER,
     .offset = offsetof(format_keys_t, year),
     .min = "1",
     .max = "9999",
     .help = "The year of the first stamp that has none. The default is the nearest to now."},
    {.name = "delimiter",
     .type = OPTION_STRING,
     .offset = offsetof(format_keys_t, delimiter),
     .help = "The character between CSV cells. By default the header shows it."},
    {.name = "decimal",
     .type = OPTION_CHOICE,
     .offset = offsetof(format_keys_t, decimal),
     .fallback = "auto",
     .choices = format_decimal_names,
     .help = "The decimal mark in CSV cells; \"auto\" goes by the delimiter and the numbers."},
    {.name = "pattern",
     .type = OPTION_STRING,
     .offset = offsetof(format_keys_t, pattern),
     .help = "For the regex format: a regular expression whose named groups are the columns."},
    {0},
};

static bool check_belongs(const format_t *format, const char *key, bool is_given, const char *owner,
                          problems_t *problems) {
    return !is_given || strcmp(format->name, owner) == 0 ||
           problems_error(problems, key, PROBLEM_WHOLE, "'%s' is a key of the %s format, and this input is %s", key,
                          owner, format->name);
}

const reading_t *reading_new(arena_t *arena, const format_t *format, const format_keys_t *keys,
                             const schema_t *declared, problems_t *problems) {
    reading_t *self = ARENA_NEW(arena, reading_t, 1);
    self->format = format;
    bool ok = check_belongs(format, "delimiter", keys->delimiter, "csv", problems);
    ok = check_belongs(format, "decimal", keys->decimal > 0, "csv", problems) && ok;
    ok = check_belongs(format, "pattern", keys->pattern, "regex", problems) && ok;
    ok = format->prepare(self, keys, declared, arena, problems) && ok;
    return ok ? self : NULL;
}
