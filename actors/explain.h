// A finished plan's operators, actors, pipes and state bounds, for people.
#pragma once

#include "runtime/plan.h"

typedef enum { EXPLAIN_TEXT, EXPLAIN_DOT, EXPLAIN_MERMAID, EXPLAIN_JSON } explain_format_t;

void explain_write(const plan_t *plan, explain_format_t format, buffer_t *out);
