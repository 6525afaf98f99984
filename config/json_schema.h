// A JSON Schema (draft 7) of a topology, from the option tables, with which editors complete and check one.
#pragma once

#include "runtime/buffer.h"

#define JSON_SCHEMA_FILE "topology.schema.json"

void json_schema_write(buffer_t *out);
