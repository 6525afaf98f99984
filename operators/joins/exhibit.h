// Private to operators/joins: the rows that a join of streams holds, for a person to read.
#pragma once

#include "operators/joins/held_rows.h"
#include "runtime/exhibit.h"

// `_side`, `_time`, the columns of both inputs, and `_matched`. A row shows those of its own side.
exhibit_t *join_exhibit_new(const plan_node_t *node, arena_t *arena);
// Does the work of an exhibit's `show`, given an entry's two sides. They are in the order of time if `is_timed`.
bool join_exhibit_show(const exhibit_t *exhibit, const held_rows_t *sides, bool is_timed, showing_t *showing);
