// What all the chains of one job share. Whoever runs the plan fills it in, and it outlives them.
#pragma once

#include "runtime/crew/crew.h"
#include "runtime/shard.h"
#include "runtime/state/budget.h"
#include "runtime/vitals.h"

typedef struct host host_t;

struct host {
    const plan_t *plan;
    board_t *board;
    store_t *store;              // NULL: nothing is restored or saved.
    budget_t *budget;            // NULL: nothing leaves memory.
    shard_t *shard;              // NULL unless it is one partition of a [cluster] job.
    store_t *stash;              // While a reload opens operators with no store: what they are restored from.
    strings_t reset;             // And the users' nodes that it starts afresh.
    const int64_t *virtual_time; // NULL: the wall clock.
    crew_t *crew;                // NULL: each operator does all its own work.
    bool is_quiet;               // Dead letters are not logged.
    bool takes_backlog_only;     // Sources rest once they have caught up, and the job then stops.
    const atomic_uint
        *stops; // Optional: how often the job has been told to stop. A second time gives up on what is left.
    // Optional, and called from any thread: wakes the thread that runs `node`, to look at chain_next_wake again.
    void (*nudge)(const host_t *self, const plan_node_t *node);
};

// Where operators keep files beside the store. NULL if there is no such place.
static inline const char *host_folder(const host_t *self) {
    return self->shard ? self->shard->folder : self->plan->checkpoint_dir;
}
