// Rows as lines for a person at a terminal. Event text is shown printable, so it cannot drive the terminal.
#pragma once

#include "runtime/value.h"

// `name=value` for each column.
void readable_row(const schema_t *schema, const value_t *row, bool in_colour, buffer_t *out);
// An alert's row: when, its status and severity, the alert, its summary and its labels.
void readable_alert(const schema_t *schema, const value_t *row, bool in_colour, buffer_t *out);
