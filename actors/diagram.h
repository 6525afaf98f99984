// A layout as a picture: a box for each actor around its operators, and a thick arrow for each edge that is a pipe.
#pragma once

#include "actors/layout.h"

typedef struct diagram_syntax diagram_syntax_t;

extern const diagram_syntax_t diagram_dot, diagram_mermaid;

void diagram_write(const layout_t *layout, const diagram_syntax_t *syntax, buffer_t *out);
