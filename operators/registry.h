// Every type of source and sink, and every format. Each list ends with NULL.
#pragma once

#include "operators/sinks/sink.h"
#include "operators/sources/source.h"

extern const source_type_t *const source_types[];
extern const sink_type_t *const sink_types[];
extern const format_t *const formats[];

// These return NULL if there is none.
const source_type_t *source_type_find(const char *name);
const sink_type_t *sink_type_find(const char *name);
const format_t *format_find(const char *name);
// By the path's extension, in any case.
const format_t *format_for_path(const char *path);
