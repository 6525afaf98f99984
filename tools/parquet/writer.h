// Writes a Parquet file from rows that it asks the job for, as DuckDB comes to need them.
#pragma once

#include "runtime/type.h"

#include <duckdb.h>

// Once, before the first file.
bool writer_register(duckdb_database database, tocsin_error_t *err);
// It answers every request of the file but the last, or the one at which it fails. A failure leaves no file.
bool writer_write(duckdb_database database, const char *path, const schema_t *schema, int64_t *size_p,
                  tocsin_error_t *err);
