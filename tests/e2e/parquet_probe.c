// Drives operators/lake/companion.h for test_parquet_companion.py.
//
//   parquet_probe describe FILE [TIME_COLUMN]
//   parquet_probe read|count FILE [SCHEMA [FIRST_ROW]]   columns whose names start with "unwanted" are not wanted
//   parquet_probe copy FILE NEW_FILE
//
// With $PROBE_PAUSE it says "paused" after its first rows and waits for a line. SIGUSR1 cancels.
#include "operators/lake/companion.h"
#include "runtime/pack.h"
#include "runtime/text/ddl.h"
#include "runtime/text/render.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static companion_t *companion;
static arena_t arena, scratch;
static buffer_t batch, shown;
static tocsin_error_t failure;

static void pause_once(void) {
    static bool has_paused;
    if (has_paused || !getenv("PROBE_PAUSE"))
        return;
    has_paused = true;
    fputs("paused\n", stderr);
    getchar();
}

static bool print_rows(const char *path, const schema_t *schema, int64_t first_row, bool only_counts) {
    bool *wanted = ARENA_NEW(&arena, bool, schema->field_count);
    for (size_t i = 0; i < schema->field_count; i++)
        wanted[i] = strncmp(schema->fields[i].name, "unwanted", 8) != 0;
    parquet_cursor_t *cursor = parquet_open(companion, path, schema, wanted, first_row);
    size_t count = 0, total = 0;
    bool ok = true;
    while ((ok = parquet_read(cursor, &batch, &count, &failure)) && count) {
        total += count;
        unpacker_t rows = {.rest = buffer_text(&batch)};
        for (size_t i = 0; i < count && !only_counts; i++) {
            shown.size = 0;
            arena_reset(&scratch);
            if (unpack_nil(&rows))
                render_json_row(schema, unpack_row(&rows, schema, &scratch), &shown);
            else
                render_json_string(unpack_string(&rows), &shown);
            puts(buffer_string(&shown));
        }
        pause_once();
    }
    if (only_counts)
        printf("%zu\n", total);
    parquet_close(&cursor);
    return ok;
}

typedef struct {
    companion_t *companion;
    const char *path;
    const schema_t *schema;
    parquet_cursor_t *cursor;
} original_t;

static bool refill(void *filler, bool is_restart, buffer_t *rows, tocsin_error_t *err) {
    original_t *self = filler;
    if (self->cursor)
        pause_once();
    if (is_restart)
        parquet_close(&self->cursor);
    if (!self->cursor)
        self->cursor = parquet_open(self->companion, self->path, self->schema, NULL, 0);
    size_t count = 0;
    if (!parquet_read(self->cursor, &batch, &count, err))
        return false;
    unpacker_t from = {.rest = buffer_text(&batch)};
    for (size_t i = 0; i < count; i++) {
        if (!unpack_nil(&from))
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "a row was refused");
        buffer_append_text(rows, unpack_skip(&from));
    }
    return true;
}

static bool copy(const char *path, const schema_t *schema, const char *new_path) {
    original_t original = {.companion = companion_new("original", false), .path = path, .schema = schema};
    int64_t size = 0;
    bool ok = parquet_write(companion, new_path, schema, refill, &original, &size, &failure);
    printf("%" PRId64 "\n", size);
    parquet_close(&original.cursor);
    companion_destroy(&original.companion);
    return ok;
}

static bool run(const char *command, const char *path, const char *extra, int64_t first_row) {
    bool describes = strcmp(command, "describe") == 0, copies = strcmp(command, "copy") == 0;
    parquet_facts_t facts = {0};
    if (extra && !describes && !copies)
        facts.schema = ddl_parse_schema(text_of(extra), &(size_t){0}, &arena, &failure);
    else if (!parquet_describe(companion, path, describes ? extra : NULL, &arena, &facts, &failure))
        return false;
    if (!facts.schema)
        return false;
    if (copies)
        return copy(path, facts.schema, extra);
    if (!describes)
        return print_rows(path, facts.schema, first_row, strcmp(command, "count") == 0);
    render_json_string(text_of(schema_describe(&arena, facts.schema)), &shown);
    printf("[%s, %" PRId64 ", %" PRId64 "]\n", buffer_string(&shown), facts.rows, facts.earliest);
    return true;
}

static void cancel(int signal_number) {
    (void)signal_number;
    companion_cancel(companion);
}

int main(int argc, char **argv) {
    if (argc < 3)
        return 3;
    companion = companion_new("probe", false);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = cancel, .sa_flags = SA_RESTART}, NULL);
    bool ok = companion_check(&failure) && run(argv[1], argv[2], argv[3], argc > 4 ? strtoll(argv[4], NULL, 10) : 0);
    companion_destroy(&companion);
    if (ok)
        return 0;
    fprintf(stderr, "error: %s\n", failure.message);
    return failure.code == TOCSIN_ERROR_USAGE ? 2 : 1;
}
