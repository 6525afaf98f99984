// What an answer says of the partitions that it covers, since a member of a [cluster] has only some.
#pragma once

#include "actors/control/request.h"

typedef struct {
    size_t *items; // In order, each once.
    size_t count;
} coverage_t;

// Those of the request's jobs. None outside a cluster.
coverage_t coverage_of(request_t *request);
void coverage_add(coverage_t *self, size_t partition, arena_t *arena);
bool coverage_has(coverage_t self, size_t partition);
// Whether some of the whole job lies outside the request's jobs.
bool coverage_is_partial(request_t *request);
// "0, 2, 5".
const char *coverage_list(coverage_t self, arena_t *arena);
// "partitions 0, 2 (2 of 6)", or "no partition".
const char *coverage_phrase(request_t *request);
// "this member runs partitions 0, 2 (2 of 6), so this says nothing of the others". NULL unless it is partial.
const char *coverage_caveat(request_t *request);
// In a cluster, as a member of an open object.
void coverage_write_array(request_t *request, const char *name, coverage_t self, buffer_t *out);
// Likewise "partitions" and "partitions_in_all".
void coverage_write_json(request_t *request, buffer_t *out);
