// The folder in which a member caches its partitions: DIR/member-K, or a temporary one.
#pragma once

#include "runtime/plan.h"

typedef struct {
    arena_t arena;
    const char *path;
    int lock;
    bool is_temporary;
    bool has_rubbish;
} premises_t;

// Close it after a failure too.
bool premises_open(premises_t *self, const plan_t *plan, tocsin_error_t *err);
void premises_close(premises_t *self);
const char *premises_folder(const premises_t *self, size_t partition, arena_t *arena);
// Sets a partition's cache aside, if it has one. False if it must be asked again after premises_tidy.
bool premises_discard(premises_t *self, size_t partition);
// Removes what was set aside, for a few milliseconds.
void premises_tidy(premises_t *self);
