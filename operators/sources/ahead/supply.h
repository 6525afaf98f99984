// The blocks ahead of one reader, decoded by the crew and by the reader's own thread, which never waits for another.
#pragma once

#include "operators/sources/ahead/block.h"
#include "runtime/crew/crew.h"

typedef struct supply supply_t;

// Of the bytes from `start`, which is above zero, to `end`. It borrows the rules.
supply_t *supply_new(crew_t *crew, const block_rules_t *rules, int64_t start, int64_t end);
// Waits for the blocks that are being decoded. Does nothing if *self_p is NULL.
void supply_destroy(supply_t **self_p);
// Lends the block that has that offset, which never falls, until the next call. NULL if there is none, or if another
// thread is slow to finish it and there is no other to decode meanwhile.
const block_t *supply_block_at(supply_t *self, int64_t offset);
