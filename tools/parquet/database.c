#include "tools/parquet/database.h"

#include "runtime/memory.h"
#include "runtime/text/utf8.h"

#include <stdio.h>
#include <stdlib.h>

static bool execute(duckdb_database database, const char *statement) {
    duckdb_connection connection = NULL;
    bool ok = duckdb_connect(database, &connection) == DuckDBSuccess &&
              duckdb_query(connection, statement, NULL) == DuckDBSuccess;
    duckdb_disconnect(&connection);
    return ok;
}

duckdb_database database_open(tocsin_error_t *err) {
    const char *memory = getenv("TOCSIN_PARQUET_MEMORY");
    const char *const settings[][2] = {
        {"autoinstall_known_extensions", "false"},
        {"autoload_known_extensions", "false"},
        {"threads", "1"},
        {"max_memory", memory && *memory ? memory : "1GB"},
        {"temp_directory", ""},
        // One thread keeps the order anyway, and only so can a row group be bounded in bytes.
        {"preserve_insertion_order", "false"},
    };
    duckdb_config config = NULL;
    bool ok = duckdb_create_config(&config) == DuckDBSuccess ||
              tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot configure DuckDB");
    for (size_t i = 0; ok && i < COUNT_OF(settings); i++)
        if (duckdb_set_config(config, settings[i][0], settings[i][1]) != DuckDBSuccess)
            ok = tocsin_error_set(err, TOCSIN_ERROR_RUN, "DuckDB refuses '%s' as its %s", settings[i][1],
                                  settings[i][0]);
    duckdb_database database = NULL;
    char *why = NULL;
    if (ok && duckdb_open_ext(NULL, &database, config, &why) != DuckDBSuccess)
        ok = tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot start DuckDB: %s", why ? why : "it gives no reason");
    duckdb_free(why);
    duckdb_destroy_config(&config);
    if (!ok)
        return NULL;
    // It would take one file for another that had the same descriptor. Releases before 1.3 have no such cache.
    execute(database, "SET GLOBAL enable_external_file_cache = false");
    // Or a column that GeoParquet describes would not be the bytes that it is.
    execute(database, "SET GLOBAL enable_geoparquet_conversion = false");
    return database;
}

bool database_connect(duckdb_database database, duckdb_connection *connection_p, tocsin_error_t *err) {
    return duckdb_connect(database, connection_p) == DuckDBSuccess ||
           tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot connect to DuckDB");
}

bool database_is_sound(duckdb_database database) {
    return execute(database, "SELECT 1");
}

bool database_explain(const char *message, int descriptor, tocsin_code_t code, tocsin_error_t *err) {
    message = message ? message : "DuckDB gives no reason";
    if (strstr(message, "Out of Memory Error"))
        return tocsin_error_set(err, TOCSIN_ERROR_RUN,
                                "tocsin-parquet needs more memory for it; raise $TOCSIN_PARQUET_MEMORY");
    if (strstr(message, "Could not read from file"))
        code = TOCSIN_ERROR_RUN;
    char alias[32];
    size_t alias_size = (size_t)snprintf(alias, sizeof alias, DESCRIPTOR_PATH "%d", descriptor);
    buffer_t line = {0};
    for (const char *at = message; *at && *at != '\n'; at++) {
        if ((*at == '\'' || *at == '"') && strncmp(at + 1, alias, alias_size) == 0 && at[alias_size + 1] == *at) {
            at += alias_size + 1;
            line.size -= line.size && line.data[line.size - 1] == ' ';
        } else {
            buffer_append_char(&line, *at);
        }
    }
    buffer_t shown = {0};
    utf8_write_printable(utf8_prefix(buffer_text(&line), 300), &shown);
    tocsin_error_set(err, code, "%s", buffer_string(&shown));
    buffer_free(&line);
    buffer_free(&shown);
    return false;
}
