#include "tools/parquet/reader.h"

#include "runtime/memory.h"
#include "runtime/pack.h"
#include "runtime/text/utf8.h"
#include "runtime/time/clock.h"
#include "tools/parquet/column.h"
#include "tools/parquet/database.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BATCH_BYTES = 256 * 1024 };

struct reader {
    arena_t arena, scratch;
    const char *path;
    int descriptor;
    struct stat status;
    duckdb_connection connection;
    const schema_t *own;
    column_t *columns; // One for each of `own`.

    const schema_t *schema;
    const column_t **sources; // For each of `schema`, or NULL.
    value_t *row;
    converter_t converter;

    duckdb_prepared_statement statement;
    duckdb_result result;
    duckdb_data_chunk chunk;
    size_t chunk_size, position;
    bool has_ended;
};

static bool fail(const reader_t *self, const char *message, tocsin_error_t *err) {
    database_explain(message, self->descriptor, TOCSIN_ERROR_USAGE, err);
    return tocsin_error_wrap(err, "cannot read it as Parquet");
}

static void end_query(reader_t *self) {
    duckdb_destroy_data_chunk(&self->chunk);
    duckdb_destroy_result(&self->result);
    duckdb_destroy_prepare(&self->statement);
    self->chunk_size = self->position = 0;
    self->has_ended = false;
}

static bool execute(reader_t *self, const char *text, tocsin_error_t *err) {
    end_query(self);
    if (duckdb_prepare(self->connection, text, &self->statement) != DuckDBSuccess)
        return fail(self, duckdb_prepare_error(self->statement), err);
    return duckdb_execute_prepared_streaming(self->statement, &self->result) == DuckDBSuccess ||
           fail(self, duckdb_result_error(&self->result), err);
}

static bool query(reader_t *self, const char *selection, const char *suffix, tocsin_error_t *err) {
    const char *text =
        arena_printf(&self->arena, "SELECT %s FROM read_parquet('" DESCRIPTOR_PATH "%d', hive_partitioning = false)%s",
                     selection, self->descriptor, suffix);
    return execute(self, text, err);
}

// At the end, the chunk is empty.
static bool fetch(reader_t *self, tocsin_error_t *err) {
    duckdb_destroy_data_chunk(&self->chunk);
    self->chunk = duckdb_stream_fetch_chunk(self->result);
    self->chunk_size = self->chunk ? duckdb_data_chunk_get_size(self->chunk) : 0;
    self->position = 0;
    self->has_ended = !self->chunk_size;
    const char *message = duckdb_result_error(&self->result);
    if (message)
        return fail(self, message, err);
    for (size_t i = 0, selected = 0; self->chunk_size && i < self->own->field_count; i++)
        if (self->columns[i].target)
            column_load(&self->columns[i], duckdb_data_chunk_get_vector(self->chunk, selected++));
    return true;
}

static bool open_file(reader_t *self, tocsin_error_t *err) {
    // Opening a FIFO would wait.
    self->descriptor = open(self->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (self->descriptor < 0 || fstat(self->descriptor, &self->status) != 0) {
        bool is_its_own = errno != EMFILE && errno != ENFILE && errno != ENOMEM && errno != EIO;
        return tocsin_error_set(err, is_its_own ? TOCSIN_ERROR_USAGE : TOCSIN_ERROR_RUN, "cannot open it: %s",
                                strerror(errno));
    }
    return S_ISREG(self->status.st_mode) ||
           tocsin_error_set(err, TOCSIN_ERROR_USAGE, "Parquet is read from its end, so it must be a regular file");
}

static bool learn_columns(reader_t *self, tocsin_error_t *err) {
    if (!query(self, "*", " LIMIT 0", err))
        return false;
    size_t count = duckdb_column_count(&self->result);
    field_t *fields = ARENA_NEW(&self->arena, field_t, count);
    self->columns = ARENA_NEW(&self->arena, column_t, count);
    for (size_t i = 0; i < count; i++) {
        fields[i].name = column_name(duckdb_column_name(&self->result, i), &self->arena);
        if (!column_init(&self->columns[i], duckdb_column_logical_type(&self->result, i), 1, &self->arena))
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "column '%s' nests too deeply", fields[i].name);
        fields[i].type = self->columns[i].own;
    }
    self->own = type_struct(&self->arena, fields, count);
    return true;
}

// DuckDB gives a DECIMAL of over 38 digits as a DOUBLE, and gets it wrong.
static bool bar_wide_decimals(reader_t *self, tocsin_error_t *err) {
    const char *text =
        arena_printf(&self->arena,
                     "SELECT coalesce(\"precision\" > 38, false) FROM parquet_schema('" DESCRIPTOR_PATH "%d') "
                     "WHERE coalesce(num_children, 0) = 0",
                     self->descriptor);
    if (!execute(self, text, err))
        return false;
    const column_t root = {.children = self->columns, .child_count = self->own->field_count};
    for (size_t leaf = 0; !self->has_ended;) {
        if (!fetch(self, err))
            return false;
        for (size_t i = 0; i < self->chunk_size; i++, leaf++) {
            const bool *is_wide = duckdb_vector_get_data(duckdb_data_chunk_get_vector(self->chunk, 0));
            column_t *column = is_wide[i] ? column_find_leaf(&root, &(size_t){leaf}) : NULL;
            if (column)
                column->id = DUCKDB_TYPE_INVALID;
        }
    }
    return true;
}

reader_t *reader_open(duckdb_database database, const char *path, tocsin_error_t *err) {
    static const stamp_rules_t rules = {.reads_epochs = true};
    reader_t *self = memory_zalloc(1, sizeof *self);
    self->path = arena_string(&self->arena, text_of(path));
    self->converter =
        (converter_t){.stamps = {.rules = &rules}, .scratch = &self->scratch, .now = clock_read(CLOCK_REALTIME)};
    if (!open_file(self, err) || !database_connect(database, &self->connection, err) || !learn_columns(self, err) ||
        !bar_wide_decimals(self, err))
        reader_destroy(&self);
    return self;
}

void reader_destroy(reader_t **self_p) {
    reader_t *self = *self_p;
    if (!self)
        return;
    end_query(self);
    duckdb_disconnect(&self->connection);
    if (self->descriptor >= 0)
        close(self->descriptor);
    arena_free(&self->arena);
    arena_free(&self->scratch);
    free(self);
    *self_p = NULL;
}

const char *reader_path(const reader_t *self) {
    return self->path;
}

arena_t *reader_arena(reader_t *self) {
    return &self->arena;
}

void reader_identify(const reader_t *self, buffer_t *out) {
    pack_integer(out, (int64_t)self->status.st_ino);
    pack_integer(out, self->status.st_size);
}

bool reader_start(reader_t *self, const schema_t *schema, const bool *wanted, int64_t first_row, tocsin_error_t *err) {
    self->schema = schema;
    self->sources = ARENA_NEW(&self->arena, const column_t *, schema->field_count);
    self->row = ARENA_NEW(&self->arena, value_t, schema->field_count);
    for (size_t i = 0; i < schema->field_count; i++) {
        bool is_exact = false;
        int found = wanted[i] ? convert_find_field(self->own, text_of(schema->fields[i].name), &is_exact) : -1;
        self->row[i] = VALUE_NULL;
        if (found >= 0 && !self->columns[found].target) {
            column_aim(&self->columns[found], schema->fields[i].type, &self->arena);
            self->sources[i] = &self->columns[found];
        }
    }
    buffer_t selection = {0};
    for (size_t i = 0; i < self->own->field_count; i++)
        if (self->columns[i].target)
            buffer_printf(&selection, "%s#%zu", selection.size ? ", " : "", i + 1);
    if (!selection.size)
        buffer_append_string(&selection, "true");
    if (!query(self, arena_take_string(&self->arena, &selection), "", err))
        return false;
    for (int64_t left = first_row; left > 0 && !self->has_ended; left -= (int64_t)self->position) {
        if (!fetch(self, err))
            return false;
        self->position = (size_t)left < self->chunk_size ? (size_t)left : self->chunk_size;
    }
    return true;
}

// Converts the next row of the chunk. Returns the column that was refused, or NULL.
static const field_t *take_row(reader_t *self) {
    size_t index = self->position++;
    arena_reset(&self->scratch);
    for (size_t i = 0; i < self->schema->field_count; i++)
        if (self->sources[i] && !column_read(self->sources[i], index, &self->converter, &self->row[i]))
            return &self->schema->fields[i];
    return NULL;
}

static void pack_refusal(reader_t *self, const field_t *column, buffer_t *rows) {
    decoding_t decoding = {.scratch = &self->scratch};
    convert_explain(&self->converter, column->name, &decoding);
    buffer_t repaired = {0};
    utf8_write_repaired(text_of(decoding.error), &repaired);
    pack_string(rows, buffer_text(&repaired));
    buffer_free(&repaired);
}

bool reader_read(reader_t *self, buffer_t *rows, size_t *count_p, tocsin_error_t *err) {
    *count_p = 0;
    while (rows->size < BATCH_BYTES && !self->has_ended) {
        if (self->position == self->chunk_size) {
            if (!fetch(self, err))
                return false;
            continue;
        }
        const field_t *refused = take_row(self);
        if (refused) {
            pack_refusal(self, refused, rows);
        } else {
            pack_nil(rows);
            pack_row(rows, self->schema, self->row);
        }
        ++*count_p;
    }
    return true;
}

static bool find_earliest(reader_t *self, const char *time_column, int64_t *earliest_p, tocsin_error_t *err) {
    const schema_t *schema = type_struct(&self->arena, &(field_t){.name = time_column, .type = &type_timestamp}, 1);
    if (!reader_start(self, schema, &(bool){true}, 0, err))
        return false;
    while (self->sources[0] && !self->has_ended) {
        if (!fetch(self, err))
            return false;
        while (self->position < self->chunk_size)
            if (!take_row(self) && !self->row[0].null)
                *earliest_p = time_min(*earliest_p, self->row[0].integer);
    }
    return true;
}

bool reader_describe(reader_t *self, const char *time_column, parquet_facts_t *facts, tocsin_error_t *err) {
    *facts = (parquet_facts_t){.schema = self->own, .earliest = TIME_NEVER};
    if (!query(self, "count(*)", "", err) || !fetch(self, err))
        return false;
    if (self->chunk_size)
        facts->rows = *(const int64_t *)duckdb_vector_get_data(duckdb_data_chunk_get_vector(self->chunk, 0));
    return !time_column || find_earliest(self, time_column, &facts->earliest, err);
}
