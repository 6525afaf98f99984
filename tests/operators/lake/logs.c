#include "tests/operators/lake/logs.h"

#include "runtime/state/tree.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>

arena_t *logs_arena(void) {
    static arena_t arena;
    return &arena;
}

static void close_table(void *table) {
    delta_table_destroy(&(delta_table_t *){table});
}

delta_table_t *logs_open(void) {
    delta_table_t *table = delta_table_new(scratch_path("t"), NULL);
    arena_defer(logs_arena(), close_table, table);
    return table;
}

static const char *name_of(int version) {
    return arena_printf(logs_arena(), "t/_delta_log/%020d.json", version);
}

const char *logs_path(int version) {
    return scratch_path(name_of(version));
}

void logs_write(int version, const char *lines) {
    cr_assert(tree_make(scratch_path("t/_delta_log"), &(tocsin_error_t){0}));
    buffer_t json = {0};
    for (; *lines; lines++)
        buffer_append_text(&json, *lines == '\'' ? TEXT("\"") : *lines == '`' ? TEXT("\\\"") : (text_t){lines, 1});
    scratch_write(name_of(version), buffer_text(&json));
    buffer_free(&json);
}

const char *logs_read(int version) {
    return scratch_read(name_of(version));
}

const char *logs_names(delta_files_t files) {
    buffer_t names = {0};
    for (size_t i = 0; i < files.count; i++)
        buffer_printf(&names, "%s%s", i ? " " : "", files.items[i].path);
    return arena_take_string(logs_arena(), &names);
}

const char *logs_load(int version) {
    delta_files_t files;
    tocsin_error_t err;
    if (delta_table_load(logs_open(), version, logs_arena(), &files, &err))
        return logs_names(files);
    cr_assert_eq(err.code, TOCSIN_ERROR_USAGE, "%s", err.message);
    return arena_string(logs_arena(), text_of(err.message));
}

void logs_expect(const char *text, const char *part) {
    cr_assert(strstr(text, part), "\"%s\" is not in: %s", part, text);
}
