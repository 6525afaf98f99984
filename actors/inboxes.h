// The receiving side of a task: it pushes frames into the chain, one inbox for each pipe, and aligns markers. An inbox
// that reaches a marker is parked until every other has too.
#pragma once

#include "actors/frame.h"
#include "actors/layout.h"
#include "runtime/chain.h"

typedef struct inboxes inboxes_t;

// Claims the task's inlets in its chain. `conduits` has an item for each pipe of the layout.
inboxes_t *inboxes_new(const layout_t *layout, const layout_task_t *task, chain_t *chain, const conduit_t *conduits);
void inboxes_destroy(inboxes_t **self_p);
// Gives each inbox a bounded turn. While the chain is congested only markers are taken. True if input is left.
bool inboxes_read(inboxes_t *self);
// If every inbox is at a marker, lets them go on and gives its epoch.
bool inboxes_take_marker(inboxes_t *self, uint64_t *epoch_p);
// The records and markers taken so far.
uint64_t inboxes_progress(const inboxes_t *self);
