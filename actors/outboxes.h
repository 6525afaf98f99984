// The sending side of a task: it turns what the chain emits into frames, one outbox for each pipe.
//
// A chain cannot be stopped within a call, so an outbox takes whatever comes. When a full frame finds its pipe full it
// applies CHAIN_BLOCKED, which bounds the backlog by what one record or watermark can release.
#pragma once

#include "actors/frame.h"
#include "actors/layout.h"
#include "runtime/chain.h"

typedef struct outboxes outboxes_t;

// Adds the task's outlets to its chain. `conduits` has an item for each pipe of the layout.
outboxes_t *outboxes_new(const layout_t *layout, const layout_task_t *task, chain_t *chain, const conduit_t *conduits);
void outboxes_destroy(outboxes_t **self_p);
void outboxes_put_marker(outboxes_t *self, uint64_t epoch);
// Sends all that the pipes have room for, with the latest watermarks, and lifts the brake if no backlog is left.
void outboxes_flush(outboxes_t *self);
bool outboxes_are_blocked(const outboxes_t *self);
