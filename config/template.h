// Text with `{column}` in it, as in an alert's summary.
#pragma once

#include "operators/alerts/alert.h"
#include "runtime/extensions.h"

// Between braces stands a column's name, or any SQL expression; `{{` and `}}` are the braces themselves. Faults are
// reported under `key`.
bool template_compile(arena_t *arena, const extensions_t *extensions, const char *text, const schema_t *schema,
                      problems_t *problems, const char *key, template_t *template);
// Adds a part to a template that is zeroed, or was built by this function alone.
void template_append(arena_t *arena, template_t *self, const expr_t *part);
void template_append_text(arena_t *arena, template_t *self, text_t text);
