// A processor's shared object. What is loaded is a copy in memory, so the file can be overwritten under a running job,
// and a reload gets the new code while the old still runs.
#pragma once

#include "operators/processors/processor.h"

typedef struct library library_t;

// Runs the library's constructors. It stays loaded until the arena is freed. NULL with the error set.
library_t *library_load(const char *path, arena_t *arena, tocsin_error_t *err);
// NULL with the error set, unless the symbol is a processor that this release can run.
const tocsin_processor_t *library_find(const library_t *self, const char *symbol, tocsin_error_t *err);
