#include "tools/parquet/writer.h"

#include "tools/parquet/database.h"
#include "tools/parquet/line.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

// The file under way, for the table function.
static struct {
    const schema_t *schema;
    unpacker_t rows;
    bool has_ended;
    arena_t scratch;
} feed;

static duckdb_logical_type logical_type(const type_t *type);

static duckdb_logical_type logical_struct(const type_t *type) {
    duckdb_logical_type *members = ARENA_NEW(&feed.scratch, duckdb_logical_type, type->field_count);
    const char **names = ARENA_NEW(&feed.scratch, const char *, type->field_count);
    size_t count = 0;
    for (size_t i = 0; i < type->field_count; i++) {
        if (!type->fields[i].hidden) {
            names[count] = type->fields[i].name;
            members[count++] = logical_type(type->fields[i].type);
        }
    }
    duckdb_logical_type logical = duckdb_create_struct_type(members, names, count);
    for (size_t i = 0; i < count; i++)
        duckdb_destroy_logical_type(&members[i]);
    return logical;
}

static duckdb_logical_type logical_type(const type_t *type) {
    // Only a timestamp with a zone is stored as adjusted to UTC, which is what Spark and Delta mean by one.
    static const duckdb_type ids[TYPE_ARRAY] = {
        [TYPE_BOOLEAN] = DUCKDB_TYPE_BOOLEAN, [TYPE_INT] = DUCKDB_TYPE_INTEGER,
        [TYPE_BIGINT] = DUCKDB_TYPE_BIGINT,   [TYPE_TIMESTAMP] = DUCKDB_TYPE_TIMESTAMP_TZ,
        [TYPE_DATE] = DUCKDB_TYPE_DATE,       [TYPE_DOUBLE] = DUCKDB_TYPE_DOUBLE,
        [TYPE_STRING] = DUCKDB_TYPE_VARCHAR,  [TYPE_BINARY] = DUCKDB_TYPE_BLOB,
    };
    if (!type_is_nested(type))
        return duckdb_create_logical_type(ids[type->kind]);
    if (type->kind == TYPE_STRUCT)
        return logical_struct(type);
    duckdb_logical_type key = type->kind == TYPE_MAP ? logical_type(type->key) : NULL;
    duckdb_logical_type element = logical_type(type->element);
    duckdb_logical_type logical = key ? duckdb_create_map_type(key, element) : duckdb_create_list_type(element);
    duckdb_destroy_logical_type(&key);
    duckdb_destroy_logical_type(&element);
    return logical;
}

static void bind_columns(duckdb_bind_info info) {
    for (size_t i = 0; i < feed.schema->field_count; i++) {
        const field_t *field = &feed.schema->fields[i];
        if (field->hidden)
            continue;
        duckdb_logical_type logical = logical_type(field->type);
        duckdb_bind_add_result_column(info, field->name, logical);
        duckdb_destroy_logical_type(&logical);
    }
}

static void begin_scan(duckdb_init_info info) {
    duckdb_init_set_max_threads(info, 1);
}

static void fill_vector(duckdb_vector vector, const type_t *type, const value_t *values, size_t count);

// The fields of a NULL are NULL.
static const value_t *gather_field(const value_t *structs, size_t count, size_t field) {
    value_t *values = arena_alloc(&feed.scratch, count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = structs[i].null ? VALUE_NULL : structs[i].items[field];
    return values;
}

static void fill_entries(duckdb_vector vector, const type_t *type, const value_t *values, size_t count) {
    size_t width = type->kind == TYPE_MAP ? 2 : 1;
    duckdb_list_entry *entries = duckdb_vector_get_data(vector);
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        entries[i] = (duckdb_list_entry){.offset = total, .length = values[i].null ? 0 : values[i].size / width};
        total += entries[i].length;
    }
    if (duckdb_list_vector_reserve(vector, total) != DuckDBSuccess)
        line_abandon("DuckDB has no room for a list");
    duckdb_list_vector_set_size(vector, total);
    duckdb_vector child = duckdb_list_vector_get_child(vector);
    for (size_t side = 0; side < width; side++) {
        value_t *items = arena_alloc(&feed.scratch, total * sizeof *items);
        for (size_t i = 0; i < count; i++)
            for (size_t k = 0; k < entries[i].length; k++)
                items[entries[i].offset + k] = values[i].items[k * width + side];
        fill_vector(width == 2 ? duckdb_struct_vector_get_child(child, side) : child, type_of_item(type, side), items,
                    total);
    }
}

static void fill_scalars(duckdb_vector vector, type_kind_t kind, const value_t *values, size_t count) {
    void *data = duckdb_vector_get_data(vector);
    for (size_t i = 0; i < count; i++) {
        if (values[i].null)
            continue;
        if (kind == TYPE_STRING || kind == TYPE_BINARY)
            duckdb_vector_assign_string_element_len(vector, i, values[i].text, values[i].size);
        else if (kind == TYPE_BOOLEAN)
            ((bool *)data)[i] = values[i].integer != 0;
        else if (kind == TYPE_INT || kind == TYPE_DATE)
            ((int32_t *)data)[i] = (int32_t)values[i].integer;
        else if (kind == TYPE_DOUBLE)
            ((double *)data)[i] = values[i].real;
        else
            ((int64_t *)data)[i] = values[i].integer;
    }
}

static void fill_vector(duckdb_vector vector, const type_t *type, const value_t *values, size_t count) {
    uint64_t *validity = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!values[i].null)
            continue;
        if (!validity) {
            duckdb_vector_ensure_validity_writable(vector);
            validity = duckdb_vector_get_validity(vector);
        }
        validity[i / 64] &= ~(UINT64_C(1) << i % 64);
    }
    if (!type_is_nested(type))
        fill_scalars(vector, type->kind, values, count);
    else if (type->kind != TYPE_STRUCT)
        fill_entries(vector, type, values, count);
    for (size_t i = 0, shown = 0; i < type->field_count; i++)
        if (!type->fields[i].hidden)
            fill_vector(duckdb_struct_vector_get_child(vector, shown++), type->fields[i].type,
                        gather_field(values, count, i), count);
}

static void ask_for_rows(void) {
    line_begin(WIRE_DONE);
    line_send();
    if (line_receive(&feed.rows) != WIRE_ROWS)
        line_abandon("the job asked for something else while a file was being written");
    feed.has_ended = !feed.rows.rest.size;
}

static void fill_chunk(duckdb_function_info info, duckdb_data_chunk chunk) {
    if (!feed.rows.rest.size && !feed.has_ended)
        ask_for_rows();
    arena_reset(&feed.scratch);
    size_t capacity = duckdb_vector_size();
    value_t *rows = arena_alloc(&feed.scratch, capacity * sizeof *rows);
    size_t count = 0;
    while (count < capacity && feed.rows.rest.size && !feed.rows.failed)
        rows[count++] = value_items(unpack_row(&feed.rows, feed.schema, &feed.scratch), feed.schema->field_count);
    if (feed.rows.failed) {
        duckdb_function_set_error(info, "a row is damaged, or does not fit the columns");
        return;
    }
    for (size_t i = 0, shown = 0; i < feed.schema->field_count; i++)
        if (!feed.schema->fields[i].hidden)
            fill_vector(duckdb_data_chunk_get_vector(chunk, shown++), feed.schema->fields[i].type,
                        gather_field(rows, count, i), count);
    duckdb_data_chunk_set_size(chunk, count);
}

bool writer_register(duckdb_database database, tocsin_error_t *err) {
    duckdb_connection connection = NULL;
    if (!database_connect(database, &connection, err))
        return false;
    duckdb_table_function function = duckdb_create_table_function();
    duckdb_table_function_set_name(function, "tocsin_rows");
    duckdb_table_function_set_bind(function, bind_columns);
    duckdb_table_function_set_init(function, begin_scan);
    duckdb_table_function_set_function(function, fill_chunk);
    bool ok = duckdb_register_table_function(connection, function) == DuckDBSuccess;
    duckdb_destroy_table_function(&function);
    duckdb_disconnect(&connection);
    return ok || tocsin_error_set(err, TOCSIN_ERROR_RUN, "DuckDB refuses a table function");
}

static bool copy(duckdb_database database, int descriptor, tocsin_error_t *err) {
    duckdb_connection connection = NULL;
    if (!database_connect(database, &connection, err))
        return false;
    char statement[256];
    snprintf(statement, sizeof statement,
             "COPY (SELECT * FROM tocsin_rows()) TO '" DESCRIPTOR_PATH "%d' "
             "(FORMAT parquet, COMPRESSION snappy, ROW_GROUP_SIZE_BYTES 33554432, USE_TMP_FILE false)",
             descriptor);
    duckdb_result result;
    bool ok = duckdb_query(connection, statement, &result) == DuckDBSuccess ||
              database_explain(duckdb_result_error(&result), descriptor, TOCSIN_ERROR_RUN, err);
    duckdb_destroy_result(&result);
    duckdb_disconnect(&connection);
    return ok;
}

bool writer_write(duckdb_database database, const char *path, const schema_t *schema, int64_t *size_p,
                  tocsin_error_t *err) {
    // A new inode, so that a process that is still dying cannot write into it.
    int descriptor =
        unlink(path) == 0 || errno == ENOENT ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
    if (descriptor < 0)
        return tocsin_error_system(err, "cannot create it");
    feed.schema = schema;
    feed.rows = (unpacker_t){0};
    feed.has_ended = false;
    struct stat status = {0};
    bool ok = copy(database, descriptor, err) || tocsin_error_wrap(err, "cannot write it");
    if (ok && (fsync(descriptor) != 0 || fstat(descriptor, &status) != 0))
        ok = tocsin_error_system(err, "cannot sync it");
    close(descriptor);
    if (!ok)
        unlink(path);
    arena_free(&feed.scratch);
    *size_p = status.st_size;
    return ok;
}
