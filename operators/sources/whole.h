// A source decodes only the columns that the job reads. For a tap, this decodes the others from the record's bytes,
// with decoders of its own, so a bad value among them changes nothing in the job.
#pragma once

#include "runtime/plan.h"

typedef struct whole whole_t;

// For each of the node's columns, whether it is left undecoded. NULL if the node decodes no records.
const bool *whole_missing_columns(const plan_node_t *node, arena_t *arena);

// Of a node that has such a list: whether those columns stay NULL, as they are never fetched.
bool whole_is_beyond_reach(const plan_node_t *node);

// On the source's actor. `source` is its instance. While this lasts, the source fills in all its hidden columns.
whole_t *whole_new(void *source);
// Does nothing if *self_p is NULL.
void whole_destroy(whole_t **self_p);
// Completes the row that the source is emitting now, and lends it until the next call. A column that cannot be decoded
// is NULL, and `*fault_p` says why; otherwise that is NULL.
const value_t *whole_complete(whole_t *self, const value_t *row, const char **fault_p);
