#pragma once

#include "runtime/value.h"

// As an SQL literal, on one line.
void expr_write_value(const type_t *type, value_t value, buffer_t *out);
