// The reference of a topology's keys and of SQL's functions, from the tables that define them.
#pragma once

#include "runtime/buffer.h"

// As Markdown, or as a JSON array with an object for each key or signature.
void reference_write_keys(bool as_json, buffer_t *out);
void reference_write_functions(bool as_json, buffer_t *out);
