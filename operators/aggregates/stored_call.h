// How a call is known across edits of its query.
#pragma once

#include "operators/aggregates/accumulator.h"
#include "runtime/state/editions.h"

// "sum(v) of v INT": all that decides what the call stores.
const char *stored_call_name(arena_t *arena, const aggregate_call_t *call, const schema_t *input);
// The stored state of no rows.
text_t stored_call_blank(arena_t *arena, const aggregate_t *aggregate);
