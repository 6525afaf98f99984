// Finds the tests for a constant that a condition cannot do without.
#pragma once

#include "operators/expr/expr.h"
#include "runtime/guard.h"

// `condition` may be NULL.
guards_t expr_guards(arena_t *arena, const expr_t *condition);
