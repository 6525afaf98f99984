// Finds which of many inputs may want a row, with one look-up for each subject that their guards test.
#pragma once

#include "runtime/guard.h"

typedef struct guard_index guard_index_t;

// `guards` has an item for each seat. The index lives in the arena. The seats that it does not speak for, which must
// get every row, are added to `unguarded`.
guard_index_t *guard_index_new(arena_t *arena, const guards_t *guards, size_t count, uint64_t *unguarded);
// Adds to `seats`.
void guard_index_match(const guard_index_t *self, const record_t *record, uint64_t *seats);
