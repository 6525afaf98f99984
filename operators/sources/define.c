// From a source's keys to its spec.
#include "operators/sources/define.h"

#include "operators/lake/source/lake.h"
#include "operators/registry.h"
#include "operators/sources/file.h"
#include "runtime/text/ddl.h"
#include "runtime/text/suggest.h"

static const char *const on_error_choices[] = {"dead_letter", "fail", NULL};

#define KEY(field, kind) .name = #field, .type = (kind), .offset = offsetof(source_keys_t, field)

const option_t source_options[] = {
    {KEY(format, OPTION_STRING), .help = "How records are written. By default the path's extension says, else json."},
    {KEY(schema, OPTION_STRING), .help = "The columns, as DDL: \"ts TIMESTAMP, host STRING\"."},
    {KEY(event_time, OPTION_STRING), .help = "The TIMESTAMP column that carries time. Without one, time is arrival."},
    {KEY(watermark, OPTION_DURATION), .fallback = "0s", .help = "How far out of order rows may come."},
    {KEY(idle, OPTION_DURATION), .fallback = "3s", .min = "1ms", .allows_never = true,
     .help = "How long a live input is quiet before its time moves on with the wall clock."},
    {KEY(outage_after, OPTION_DURATION), .fallback = "never", .min = "1ms", .allows_never = true,
     .help = "A live source that has no row at all for this long counts as disconnected, until its next row."},
    {KEY(max_future, OPTION_DURATION), .fallback = "1m", .allows_never = true,
     .help = "A live row further ahead of the clock is a dead letter."},
    {KEY(max_record, OPTION_SIZE), .fallback = "1MiB", .min = "1", .max = SOURCE_RECORD_LIMIT,
     .help = "A longer record is a dead letter."},
    {KEY(on_error, OPTION_CHOICE), .fallback = "dead_letter", .choices = on_error_choices,
     .help = "What a record that cannot be used does."},
    {0},
};

static const type_t type_headers = {.kind = TYPE_MAP, .key = &type_string, .element = &type_string};

static const field_t hidden_fields[HIDDEN_COUNT] = {
    [HIDDEN_ARRIVAL] = {"_arrival", &type_timestamp, true},
    [HIDDEN_FILE] = {"_file", &type_string, true},
    [HIDDEN_PARTITION] = {"_partition", &type_int, true},
    [HIDDEN_OFFSET] = {"_offset", &type_bigint, true},
    [HIDDEN_KEY] = {"_key", &type_string, true},
    [HIDDEN_PEER] = {"_peer", &type_string, true},
    [HIDDEN_TOPIC] = {"_topic", &type_string, true},
    [HIDDEN_TIMESTAMP] = {"_timestamp", &type_timestamp, true},
    [HIDDEN_HEADERS] = {"_headers", &type_headers, true},
    [HIDDEN_TOMBSTONE] = {"_tombstone", &type_boolean, true},
};

// Reports a name that is not among `names`, with the nearest that is, or else all of them.
static void report_unknown(problems_t *problems, const char *key, const char *noun, const char *name, strings_t names) {
    buffer_t hint = {0};
    suggestion_t suggestion = {.typed = text_of(name)};
    for (size_t index = 0; index < names.count; index++)
        suggestion_offer(&suggestion, names.items[index]);
    const char *nearest = suggestion.nearest;
    if (nearest)
        buffer_printf(&hint, "; did you mean '%s'?", nearest);
    for (size_t index = 0; !nearest && index < names.count; index++)
        buffer_printf(&hint, "%s%s", index ? ", " : "; choose from ", names.items[index]);
    problems_error(problems, key, PROBLEM_WHOLE, "unknown %s '%s'%s", noun, name, buffer_string(&hint));
    buffer_free(&hint);
}

const format_t *source_choose_format(const char *name, const char *path, problems_t *problems) {
    if (!name) {
        const format_t *suggested = path ? lake_format_at(path) : NULL;
        suggested = path && !suggested ? format_for_path(path) : suggested;
        return suggested ? suggested : format_find("json");
    }
    const format_t *format = format_find(name);
    if (format && format->is_columnar && !path) {
        problems_error(problems, "format", PROBLEM_WHOLE, "%s is read only from files, with type = \"file\" and a path",
                       name);
        return NULL;
    }
    if (format)
        return format;
    arena_t arena = {0};
    const char **names = NULL;
    size_t count = 0;
    for (; formats[count]; count++) {
        names = arena_grow(&arena, names, count, sizeof *names);
        names[count] = formats[count]->name;
    }
    report_unknown(problems, "format", "format", name, (strings_t){names, count});
    arena_free(&arena);
    return NULL;
}

const schema_t *source_parse_schema(arena_t *arena, const char *ddl, problems_t *problems) {
    tocsin_error_t err;
    size_t at = 0;
    const schema_t *schema = ddl_parse_schema(text_of(ddl), &at, arena, &err);
    if (!schema)
        problems_error(problems, "schema", at, "%s", err.message);
    return schema;
}

const schema_t *source_infer_columnar(arena_t *arena, const format_t *format, const char *path, problems_t *problems) {
    tocsin_error_t err;
    const schema_t *schema = lake_infer_schema(format, path, arena, &err);
    if (!schema)
        problems_error(problems, "path", PROBLEM_WHOLE, "%s", err.message);
    return schema;
}

source_spec_t *source_spec_new(arena_t *arena, const source_config_t *config) {
    source_config_t *kept = arena_copy(arena, config, sizeof *config);
    const schema_t *own = config->reading ? config->reading->schema : config->facts.schema;
    field_t *fields = ARENA_NEW(arena, field_t, own->field_count + HIDDEN_COUNT);
    size_t count = 0;
    for (; count < own->field_count; count++)
        fields[count] = own->fields[count];
    for (size_t hidden = 0; hidden < HIDDEN_COUNT; hidden++) {
        // The data's own column of that name comes first.
        bool is_added = config->facts.hidden[hidden] && type_find_field(own, text_of(hidden_fields[hidden].name)) < 0;
        kept->columns[hidden] = is_added ? (int)count : -1;
        if (is_added)
            fields[count++] = hidden_fields[hidden];
    }
    source_spec_t *spec = ARENA_NEW(arena, source_spec_t, 1);
    *spec = (source_spec_t){type_struct(arena, fields, count), -1, config->facts.is_live, config->facts.replays, kept};
    return spec;
}

static bool settle_format(arena_t *arena, source_config_t *config, const format_keys_t *format_keys,
                          problems_t *problems) {
    const source_keys_t *keys = &config->keys;
    if (config->facts.schema) {
        if (keys->format || keys->schema)
            return problems_error(problems, keys->format ? "format" : "schema", PROBLEM_WHOLE,
                                  "a %s source makes its own rows, so it takes no format or schema",
                                  config->type->name);
        return true;
    }
    const format_t *format = source_choose_format(keys->format, config->facts.path, problems);
    const schema_t *declared = keys->schema ? source_parse_schema(arena, keys->schema, problems) : NULL;
    if (format && format->is_columnar && !keys->schema &&
        !(declared = source_infer_columnar(arena, format, config->facts.path, problems)))
        return false;
    if (format && (declared || !keys->schema))
        config->reading = reading_new(arena, format, format_keys, declared, problems);
    if (config->reading)
        lake_adopt(config);
    return config->reading != NULL;
}

static bool name_event_time(arena_t *arena, source_spec_t *spec, const char *name, problems_t *problems) {
    const schema_t *schema = spec->schema;
    int column = type_find_field(schema, text_of(name));
    if (column < 0) {
        const char **names = ARENA_NEW(arena, const char *, schema->field_count);
        size_t count = 0;
        for (size_t index = 0; index < schema->field_count; index++)
            if (!schema->fields[index].hidden)
                names[count++] = schema->fields[index].name;
        report_unknown(problems, "event_time", "column", name, (strings_t){names, count});
        return false;
    }
    if (schema->fields[column].type->kind != TYPE_TIMESTAMP)
        return problems_error(problems, "event_time", PROBLEM_WHOLE,
                              "the event time '%s' is %s; declare it TIMESTAMP, which also reads epoch numbers", name,
                              type_name(schema->fields[column].type, arena));
    if (column != spec->config->columns[HIDDEN_ARRIVAL])
        spec->event_time = column;
    return true;
}

static bool settle_event_time(arena_t *arena, source_spec_t *spec, problems_t *problems) {
    const source_config_t *config = spec->config;
    if (config->keys.event_time)
        return name_event_time(arena, spec, config->keys.event_time, problems);
    const char *usual = config->reading ? config->reading->format->event_time : config->facts.event_time;
    int column = usual ? type_find_field(spec->schema, text_of(usual)) : -1;
    if (column >= 0 && spec->schema->fields[column].type->kind == TYPE_TIMESTAMP)
        spec->event_time = column;
    else if (config->keys.watermark > 0)
        problems_warning(problems, "watermark", PROBLEM_WHOLE, "watermark has no effect without event_time");
    return true;
}

const source_spec_t *source_define(arena_t *arena, const source_type_t *type, const void *config,
                                   const source_keys_t *keys, const format_keys_t *format_keys, problems_t *problems) {
    bool skips_changes = type == &file_source && ((const file_source_keys_t *)config)->skip_change_commits;
    type = type->variant ? type->variant(config) : type;
    source_config_t settled = {.type = type, .keys = *keys, .facts.hidden[HIDDEN_ARRIVAL] = true};
    settled.connector_config = type->config_size ? arena_copy(arena, config, type->config_size) : NULL;
    bool is_sound = type->connector->define(settled.connector_config, arena, &settled.facts, problems);
    if (!settle_format(arena, &settled, format_keys, problems))
        return NULL;
    if (skips_changes && settled.reading && settled.reading->format != &delta_format)
        is_sound = problems_error(problems, "skip_change_commits", PROBLEM_WHOLE,
                                  "'skip_change_commits' is a key of the delta format, and this input is %s",
                                  settled.reading->format->name);
    source_spec_t *spec = source_spec_new(arena, &settled);
    return settle_event_time(arena, spec, problems) && is_sound ? spec : NULL;
}
