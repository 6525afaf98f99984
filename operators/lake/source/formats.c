#include "operators/lake/delta/table.h"
#include "operators/lake/source/hive.h"
#include "operators/lake/source/lake.h"
#include "operators/lake/source/tree_watch.h"
#include "operators/registry.h"

#include <dirent.h>
#include <sys/stat.h>

static bool prepare(reading_t *reading, const format_keys_t *keys, const schema_t *declared, arena_t *arena,
                    problems_t *problems) {
    (void)arena;
    reading->schema = declared;
    const char *key = keys->timezone        ? "timezone"
                      : keys->time_format   ? "time_format"
                      : keys->time_unit > 0 ? "time_unit"
                      : keys->year > 0      ? "year"
                                            : NULL;
    return !key || problems_error(problems, key, PROBLEM_WHOLE,
                                  "'%s' does not apply to %s, whose columns have types; convert the column in a query",
                                  key, reading->format->name);
}

const format_t parquet_format = {
    .name = "parquet",
    .help = "Parquet files, or a tree of them with `column=value` folders. For file sources and tables.",
    .extensions = ".parquet",
    .is_binary = true,
    .is_columnar = true,
    .prepare = prepare,
};

const format_t delta_format = {
    .name = "delta",
    .help = "A Delta Lake table: a folder with `_delta_log`. For file sources and tables.",
    .is_binary = true,
    .is_columnar = true,
    .prepare = prepare,
};

// Its first file decides. With none, its first `column=value` folder does.
static bool holds_parquet(const char *path, arena_t *arena, int depth) {
    DIR *folder = depth < TREE_MAX_DEPTH ? opendir(path) : NULL;
    if (!folder)
        return false;
    const char *file = NULL, *partition = NULL;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        if (tree_hides(entry->d_name))
            continue;
        bool is_folder = entry->d_type != DT_REG &&
                         stat(arena_printf(arena, "%s/%s", path, entry->d_name), &status) == 0 &&
                         S_ISDIR(status.st_mode);
        const char **first_p = is_folder ? &partition : &file;
        if ((first_p == &file || strchr(entry->d_name, '=')) && (!*first_p || strcmp(entry->d_name, *first_p) < 0))
            *first_p = arena_string(arena, text_of(entry->d_name));
    }
    closedir(folder);
    if (file)
        return format_for_path(file) == &parquet_format;
    return partition && holds_parquet(arena_printf(arena, "%s/%s", path, partition), arena, depth + 1);
}

bool lake_holds_parquet(const char *folder) {
    arena_t arena = {0};
    bool holds = holds_parquet(folder, &arena, 0);
    arena_free(&arena);
    return holds;
}

const format_t *lake_format_at(const char *path) {
    if (delta_is_table(path))
        return &delta_format;
    return format_for_path(path) == &parquet_format || lake_holds_parquet(path) ? &parquet_format : NULL;
}

static const schema_t *infer_from_files(companion_t *companion, const char *path, arena_t *arena, tocsin_error_t *err) {
    arena_t scratch = {0};
    tree_t tree;
    parquet_facts_t facts = {0};
    const schema_t *schema = NULL;
    if (tree_list(&tree, path, NULL, &scratch, err)) {
        const listing_t *listing = &tree.listing;
        // A file that is still being written has no schema yet.
        size_t first = 0;
        while (first + 1 < listing->count && tree_print(listing->files[first].path).is_unfinished)
            first++;
        if (!listing->count)
            tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s has no file to infer a schema from; give a schema", path);
        else if (parquet_describe(companion, listing->files[first].path, NULL, arena, &facts, err))
            schema = hive_extend_schema(facts.schema, &tree, arena);
    }
    arena_free(&scratch);
    return schema;
}

static const type_t *copy_type(const type_t *type, arena_t *arena) {
    if (!type)
        return NULL;
    type_t *copy = arena_copy(arena, type, sizeof *type);
    copy->key = copy_type(type->key, arena);
    copy->element = copy_type(type->element, arena);
    field_t *fields = type->field_count ? ARENA_NEW(arena, field_t, type->field_count) : NULL;
    for (size_t i = 0; i < type->field_count; i++)
        fields[i] = (field_t){.name = arena_string(arena, text_of(type->fields[i].name)),
                              .type = copy_type(type->fields[i].type, arena)};
    copy->fields = fields;
    return copy;
}

static const schema_t *infer_from_log(companion_t *companion, const char *path, arena_t *arena, tocsin_error_t *err) {
    delta_table_t *table = delta_table_new(path, companion);
    const schema_t *schema = NULL;
    if (delta_table_load(table, -1, arena, NULL, err) && !(schema = copy_type(delta_table_head(table)->schema, arena)))
        tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s has no Delta table to take a schema from; give a schema", path);
    delta_table_destroy(&table);
    return schema;
}

const schema_t *lake_infer_schema(const format_t *format, const char *path, arena_t *arena, tocsin_error_t *err) {
    if (!companion_check(err))
        return NULL;
    companion_t *companion = companion_new(format->name, false);
    const schema_t *schema = (format == &delta_format ? infer_from_log : infer_from_files)(companion, path, arena, err);
    companion_destroy(&companion);
    return schema;
}

bool lake_check_companion(const source_config_t *config, problems_t *problems) {
    tocsin_error_t err;
    return !config->reading || !config->reading->format->is_columnar || companion_check(&err) ||
           problems_error(problems, config->keys.format ? "format" : "path", PROBLEM_WHOLE, "%s", err.message);
}

const char *lake_watched_path(const format_t *format, const char *path, arena_t *arena) {
    if (!format->is_columnar)
        return path;
    return arena_printf(arena, "%s%s" TREE_WATCH_SUFFIX, path, format == &delta_format ? "/_delta_log/*.json" : "");
}
