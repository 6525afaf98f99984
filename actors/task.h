// A task is a chain between its inboxes and outboxes. It has no thread and no socket, and never blocks: an actor steps
// one, and a test can step all of a job's on one thread.
#pragma once

#include "actors/frame.h"
#include "actors/layout.h"
#include "runtime/chain.h"

typedef struct task task_t;

typedef enum {
    TASK_SOURCES_ENDED = 1 << 0, // It has no source left that keeps the job going.
    TASK_ENDED = 1 << 1,         // So has each of its operators. It still passes markers.
    TASK_DRAINED = 1 << 2,   // And no sink has anything left to do; in a job that takes only the backlog, just that.
    TASK_CROWDED = 1 << 3,   // So much has changed that the next epoch should not wait.
    TASK_CONGESTED = 1 << 4, // A sink of its own takes no more rows.
    TASK_AWAITS_READER = 1 << 5, // It has ended, and an unhurried sink is draining.
    TASK_STAGED = 1 << 6,        // Its last snapshot holds rows that a sink publishes after the commit.
    TASK_PUBLISHING = 1 << 7,    // A further epoch would hold them too.
} task_status_t;

// Changed entries. An epoch of this size commits in tens of milliseconds, and one of ten times as many in seconds.
enum { TASK_CROWD = 100000 };

// `conduits` has an item for each pipe of the layout. The layout and the host outlive the task.
task_t *task_new(const layout_t *layout, size_t index, const host_t *host, const conduit_t *conduits);
void task_destroy(task_t **self_p);
// To open it, to learn what it waits for, and for its failure.
chain_t *task_chain(const task_t *self);

// One bounded turn, after which all that can be sent has been. `watches` is as for chain_dispatch. True if there is
// more to do at once; otherwise it can wait for its chain, a frame, room in a pipe or one of the calls below.
bool task_step(task_t *self, const struct pollfd *watches);

// An epoch has begun. A task with no inputs begins it too, and the others expect its markers.
void task_announce_epoch(task_t *self, uint64_t epoch);
// Only for a task with no inputs, which has been stepped. The others begin an epoch when its markers have arrived.
void task_begin_epoch(task_t *self, uint64_t epoch);
// Moves its share of the epoch to the caller, once that is ready. A task that has failed gives none.
bool task_take_snapshot(task_t *self, snapshot_t *snapshot);
void task_committed(task_t *self, uint64_t epoch);

// A set of task_status_t.
unsigned task_status(const task_t *self);
// Whether it is waiting for room in a pipe.
bool task_is_blocked(const task_t *self);
// Grows as it takes records and markers, and saves state.
uint64_t task_progress(const task_t *self);
