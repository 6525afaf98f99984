// Tells the operator what is holding a job up: a sink that stays congested, or an epoch that is overdue. It has no
// clock, and asks for no look while nothing is amiss, unless a sink calls a program back.
#pragma once

#include "runtime/time/clock.h"
#include "runtime/vitals.h"

// A shorter wait is ordinary backpressure, or a busy disk.
#define CONGESTION_NOTICED (3 * SECOND)
#define EPOCH_OVERDUE (5 * SECOND)
// The pause after a warning. It doubles while the trouble lasts.
#define SHORTEST_REMINDER (30 * SECOND)
#define LONGEST_REMINDER (10 * MINUTE)

// One thing that may go on for too long. Zeroed is ready.
typedef struct {
    bool is_on;
    bool was_told; // Of this spell, so its end is told too.
    int64_t since;
    int64_t quiet_until;
    int64_t reminder;
} spell_t;

// The last look at a sink that calls a program back. It cannot say that it is congested, since its actor is in the
// call.
typedef struct {
    int64_t at, spent;
    bool is_busy;
} call_look_t;

typedef struct {
    const plan_t *plan;
    const board_t *board;
    spell_t *congestions; // For each node.
    call_look_t *calls;   // Likewise.
    spell_t epoch;
} holdups_t;

void holdups_init(holdups_t *self, const plan_t *plan, const board_t *board);
void holdups_free(holdups_t *self);

// Warns of sinks that have stayed congested, and says when they recover. Call it whenever a task's congestion changes,
// and again by the time that it returns.
int64_t holdups_watch_sinks(holdups_t *self, int64_t now);
// Appends the names of the sinks that have all these traits and hold any of a set of hold_t, and says if there are any.
bool holdups_name_sinks(const holdups_t *self, unsigned holds, unsigned traits, buffer_t *out);

void holdups_begin_epoch(holdups_t *self, int64_t now);
// When to call holdups_warn_of_epoch: TIME_NEVER between epochs.
int64_t holdups_epoch_warning_due(const holdups_t *self);
void holdups_warn_of_epoch(holdups_t *self, uint64_t epoch, const char *awaited, int64_t now);
void holdups_end_epoch(holdups_t *self, uint64_t epoch, int64_t now);
