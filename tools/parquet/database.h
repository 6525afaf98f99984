// DuckDB, set up to touch only the files that it is handed.
//
// No text from a user is ever part of a statement. A file is opened here and named by its descriptor, which is no
// pattern, URL or Hive path. Columns are read by position, and get their names for writing from a table function.
#pragma once

#include "runtime/error.h"

#include <duckdb.h>

#define DESCRIPTOR_PATH "/proc/self/fd/"

duckdb_database database_open(tocsin_error_t *err);
bool database_connect(duckdb_database database, duckdb_connection *connection_p, tocsin_error_t *err);
// Some errors leave it refusing every later statement.
bool database_is_sound(duckdb_database database);
// DuckDB's message about the file at `descriptor`, as one line for a user. Returns false.
bool database_explain(const char *message, int descriptor, tocsin_code_t code, tocsin_error_t *err);
