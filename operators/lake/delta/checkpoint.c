#include "operators/lake/delta/checkpoint.h"

#include "runtime/memory.h"
#include "runtime/pack.h"
#include "runtime/state/tree.h"
#include "runtime/text/ddl.h"
#include "runtime/text/render.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum { BATCH_BYTES = 256 * 1024 };

#define STRINGS "MAP<STRING, STRING>"
#define COLUMNS(more_of_add)                                                                                           \
    "protocol STRUCT<minReaderVersion: INT, minWriterVersion: INT, readerFeatures: ARRAY<STRING>,"                     \
    " writerFeatures: ARRAY<STRING>>,"                                                                                 \
    "metaData STRUCT<id: STRING, name: STRING, description: STRING, format: STRUCT<provider: STRING, "                 \
    "options: " STRINGS ">, schemaString: STRING, partitionColumns: ARRAY<STRING>, createdTime: BIGINT, "              \
    "configuration: " STRINGS ">,"                                                                                     \
    "txn STRUCT<appId: STRING, version: BIGINT, lastUpdated: BIGINT>,"                                                 \
    "add STRUCT<path: STRING, partitionValues: " STRINGS ", size: BIGINT, modificationTime: BIGINT,"                   \
    " dataChange: BOOLEAN, stats: STRING, tags: " STRINGS more_of_add ">,"                                             \
    "remove STRUCT<path: STRING, deletionTimestamp: BIGINT, dataChange: BOOLEAN, extendedFileMetadata: BOOLEAN,"       \
    " partitionValues: " STRINGS ", size: BIGINT>"

static const schema_t *parse_columns(const char *ddl, arena_t *arena) {
    size_t at = 0;
    const schema_t *schema = ddl_parse_schema(text_of(ddl), &at, arena, &(tocsin_error_t){0});
    assert(schema);
    return schema;
}

typedef struct {
    const schema_t *schema;
    delta_snapshot_t *snapshot;
    arena_t scratch;
    buffer_t rows, line;
} reader_t;

static bool take_row(reader_t *self, unpacker_t *input, tocsin_error_t *err) {
    if (!unpack_nil(input)) {
        text_t why = unpack_string(input);
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%.*s", TEXT_ARGS(why));
    }
    arena_reset(&self->scratch);
    const value_t *row = unpack_row(input, self->schema, &self->scratch);
    if (input->failed)
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "it arrived damaged");
    self->line.size = 0;
    render_json_row(self->schema, row, &self->line);
    delta_action_t action;
    if (!delta_action_read(buffer_text(&self->line), &self->scratch, &action, err))
        return false;
    delta_snapshot_take(self->snapshot, &action);
    return true;
}

static bool read_part(reader_t *self, companion_t *companion, const char *path, tocsin_error_t *err) {
    parquet_cursor_t *cursor = parquet_open(companion, path, self->schema, NULL, 0);
    size_t count = 0, number = 1;
    bool ok = true;
    while (ok && (ok = parquet_read(cursor, &self->rows, &count, err)) && count) {
        unpacker_t input = {.rest = buffer_text(&self->rows)};
        for (; ok && count; count--, number++)
            ok = take_row(self, &input, err) || tocsin_error_wrap(err, "%s: row %zu", path, number);
    }
    parquet_close(&cursor);
    return ok;
}

bool delta_checkpoint_read(const char *log, delta_checkpoint_t checkpoint, companion_t *companion,
                           delta_snapshot_t *snapshot, tocsin_error_t *err) {
    arena_t arena = {0};
    reader_t reader = {.schema = parse_columns(COLUMNS(", deletionVector: STRUCT<storageType: STRING>"), &arena),
                       .snapshot = snapshot};
    const char *first = delta_checkpoint_path(log, checkpoint, 1, &arena);
    bool ok = read_part(&reader, companion, first, err);
    for (int part = 2; ok && part <= checkpoint.parts; part++)
        ok = read_part(&reader, companion, delta_checkpoint_path(log, checkpoint, part, &arena), err);
    if (ok && !(snapshot->protocol.size && snapshot->metadata.size))
        ok = tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s is damaged: it lacks the protocol or the metadata", first);
    buffer_free(&reader.rows);
    buffer_free(&reader.line);
    arena_free(&reader.scratch);
    arena_free(&arena);
    return ok;
}

typedef struct {
    const schema_t *schema;
    text_t *lines;
    size_t count, next;
    arena_t scratch;
} writer_t;

static bool fill_rows(void *filler, bool is_restart, buffer_t *rows, tocsin_error_t *err) {
    writer_t *self = filler;
    if (is_restart)
        self->next = 0;
    for (rows->size = 0; self->next < self->count && rows->size < BATCH_BYTES; self->next++) {
        arena_reset(&self->scratch);
        json_t action;
        value_t row = json_parse(self->lines[self->next], &action) ? json_to_value(action, self->schema, &self->scratch)
                                                                   : VALUE_NULL;
        if (row.null)
            return tocsin_error_set(err, TOCSIN_ERROR_RUN, "an action does not fit a checkpoint");
        pack_row(rows, self->schema, row.items);
    }
    return true;
}

static void gather_lines(writer_t *self, const delta_snapshot_t *snapshot, arena_t *arena) {
    const delta_set_t *sets[] = {&snapshot->transactions, &snapshot->files, &snapshot->tombstones};
    self->lines = ARENA_NEW(arena, text_t, 2 + sets[0]->count + sets[1]->count + sets[2]->count);
    self->lines[self->count++] = buffer_text(&snapshot->protocol);
    self->lines[self->count++] = buffer_text(&snapshot->metadata);
    for (size_t set = 0; set < COUNT_OF(sets); set++) {
        const delta_item_t **items = delta_set_list(sets[set], arena);
        for (size_t i = 0; i < sets[set]->count; i++)
            self->lines[self->count++] = items[i]->line;
    }
}

bool delta_checkpoint_write(const char *log, int64_t version, companion_t *companion, const delta_snapshot_t *snapshot,
                            tocsin_error_t *err) {
    arena_t arena = {0};
    writer_t writer = {.schema = parse_columns(COLUMNS(""), &arena)};
    gather_lines(&writer, snapshot, &arena);
    const char *path = delta_checkpoint_path(log, (delta_checkpoint_t){.version = version}, 1, &arena);
    const char *draft = delta_log_draft(log, &arena, err);
    int64_t size = 0;
    bool ok = draft && parquet_write(companion, draft, writer.schema, fill_rows, &writer, &size, err);
    if (ok && link(draft, path) == 0) {
        const char *pointer = arena_printf(
            &arena, "{\"version\":%" PRId64 ",\"size\":%zu,\"sizeInBytes\":%" PRId64 ",\"numOfAddFiles\":%zu}\n",
            version, writer.count, size, snapshot->files.count);
        ok = tree_sync(log, err) && delta_log_point(log, text_of(pointer), err);
    } else if (ok && errno != EEXIST) {
        ok = tocsin_error_system(err, "cannot make %s", path);
    }
    if (draft)
        unlink(draft);
    arena_free(&writer.scratch);
    arena_free(&arena);
    return ok;
}
