// Reference tables, which are file sources with a schema that may be inferred.
#include "operators/lake/source/lake.h"
#include "operators/sources/content/content.h"
#include "operators/sources/define.h"
#include "operators/sources/file.h"
#include "operators/sources/listing.h"

enum { SAMPLE_SIZE = 16 << 20, MAX_RECORD = 16 << 20 };

const option_t table_options[] = {
    {.name = "path",
     .type = OPTION_PATH,
     .offset = offsetof(table_keys_t, path),
     .required = true,
     .help = "A file, a folder or a glob."},
    {.name = "format",
     .type = OPTION_STRING,
     .offset = offsetof(table_keys_t, format),
     .help = "How records are written. By default the path's extension says, else json."},
    {.name = "schema",
     .type = OPTION_STRING,
     .offset = offsetof(table_keys_t, schema),
     .help = "The columns, as DDL. By default they are inferred from the file."},
    {.name = "reload",
     .type = OPTION_BOOL,
     .offset = offsetof(table_keys_t, reload),
     .fallback = "false",
     .help = "Swap in the file when it changes."},
    {0},
};

static const schema_t *infer_from_file(arena_t *arena, const format_t *format, const char *path,
                                       const format_keys_t *keys, tocsin_error_t *err) {
    const schema_t *schema = NULL;
    buffer_t sample = {0};
    bool is_whole = false;
    if (content_sample(path, SAMPLE_SIZE, &sample, &is_whole, err)) {
        memset(buffer_reserve(&sample, FORMAT_PADDING), 0, FORMAT_PADDING);
        if (!(schema = format->infer(buffer_text(&sample), is_whole, keys, arena, err)))
            tocsin_error_wrap(err, "cannot infer a schema from %s", path);
    }
    buffer_free(&sample);
    return schema;
}

static const schema_t *infer_schema(arena_t *arena, const format_t *format, const char *path, const format_keys_t *keys,
                                    problems_t *problems) {
    if (format->is_columnar)
        return source_infer_columnar(arena, format, path, problems);
    tocsin_error_t err;
    listing_t listing;
    const schema_t *schema = NULL;
    if (listing_find(&listing, path, arena, &err)) {
        if (listing.count && !listing.files[0].is_pipe)
            schema = infer_from_file(arena, format, listing.files[0].path, keys, &err);
        else
            tocsin_error_set(&err, TOCSIN_ERROR_USAGE, "%s has no file to infer a schema from; give a schema", path);
    }
    if (!schema)
        problems_error(problems, "path", PROBLEM_WHOLE, "%s", err.message);
    return schema;
}

const source_spec_t *source_define_table(arena_t *arena, const table_keys_t *keys, const format_keys_t *format_keys,
                                         problems_t *problems) {
    const format_t *format = source_choose_format(keys->format, keys->path, problems);
    if (!format)
        return NULL;
    const schema_t *schema = NULL;
    if (keys->schema || format->infer || format->is_columnar) {
        schema = keys->schema ? source_parse_schema(arena, keys->schema, problems)
                              : infer_schema(arena, format, keys->path, format_keys, problems);
        if (!schema)
            return NULL;
    }
    source_config_t config = {
        .type = &file_source,
        .connector_config = arena_copy(arena, &(file_source_keys_t){.path = keys->path}, sizeof(file_source_keys_t)),
        .facts = {.replays = true, .is_table = true, .detail = arena_printf(arena, "table %s", keys->path)},
        .keys = {.format = keys->format, .max_record = MAX_RECORD, .on_error = ON_ERROR_FAIL},
        .reading = reading_new(arena, format, format_keys, schema, problems),
    };
    if (!config.reading)
        return NULL;
    lake_adopt(&config);
    return source_spec_new(arena, &config);
}
