// Parquet and Delta as inputs. They are not streams of bytes, so a file source in either has a connector of its own.
#pragma once

#include "operators/sources/connector.h"

extern const format_t parquet_format, delta_format;

// The format that a path shows, by its extension or by what its folder holds. NULL if it is neither of the two.
const format_t *lake_format_at(const char *path);
bool lake_holds_parquet(const char *folder);
// The first file's columns and then those of its folders, or the table's. It starts a companion.
const schema_t *lake_infer_schema(const format_t *format, const char *path, arena_t *arena, tocsin_error_t *err);
// For a file source whose `reading` is settled: changes its connector, if the format calls for that.
void lake_adopt(source_config_t *config);
// Reports it if the source needs a companion and there is none.
bool lake_check_companion(const source_config_t *config, problems_t *problems);
// What a table with `reload` watches: see reference_t.
const char *lake_watched_path(const format_t *format, const char *path, arena_t *arena);
