// What `tocsin init` writes.
#pragma once

#include "runtime/buffer.h"

// `schema` and `sample` are paths from the topology's folder. None of the three needs an escape in TOML.
void starter_write_topology(const char *schema, const char *job, const char *sample, buffer_t *out);
void starter_write_sample(buffer_t *out);
